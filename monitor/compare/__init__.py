"""Whether one version of a model is better or worse than another."""

from monitor.compare.comparison import Comparison, Difference
from monitor.compare.watched import compare

__all__ = ["Comparison", "Difference", "compare"]
