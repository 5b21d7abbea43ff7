"""Additive counts by time, from which everything shown is derived."""
