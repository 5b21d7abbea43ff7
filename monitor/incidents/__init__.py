"""Readings to episodes: when each began and ended, where it is, and which cases show it."""
