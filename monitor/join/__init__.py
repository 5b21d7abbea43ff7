"""Pairs each prediction with its outcome, in whatever order the two arrive."""

from monitor.join.join import TOTALS, Join

__all__ = ["TOTALS", "Join"]
