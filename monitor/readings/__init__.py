"""Counts in, readings out: windows, views, baselines and verdicts."""
