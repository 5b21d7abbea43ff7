"""Readings as metrics, JSON, pages and terminal text."""
