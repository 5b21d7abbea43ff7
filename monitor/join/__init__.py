"""Pairs each prediction with its outcome, in whatever order the two arrive."""

from monitor.join.join import Join
from monitor.join.ledger import TOTALS

__all__ = ["TOTALS", "Join"]
