"""Matches outcomes to predictions by id."""
