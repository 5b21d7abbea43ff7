"""Pairs each prediction with its outcome, in whatever order the two arrive."""

from monitor.join.accounts import TOTALS
from monitor.join.join import Join

__all__ = ["TOTALS", "Join"]
