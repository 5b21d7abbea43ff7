"""The result of comparing a candidate with an incumbent."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from monitor.times import NEVER

Verdict = Literal["better", "worse", "equivalent", "not yet known"]
Ground = Literal["", "ranking", "precision", "recall"]
"""What a verdict of better or worse rests on. The last two are at each version's own threshold."""


class Difference(NamedTuple):
    incumbent: float
    candidate: float
    lower: float
    """Of the candidate's value less the incumbent's, like `upper`."""
    upper: float

    @property
    def value(self) -> float:
        return self.candidate - self.incumbent


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict = "not yet known"
    ground: Ground = ""
    harmful: bool = False
    """At its own threshold the candidate is surely worse, and past the tolerance."""
    within_tolerance: bool = False
    """Every difference surely is, even if one has earned a verdict."""
    differences: dict[str, Difference] = field(default_factory=dict)
    """By the lower-case name of a `Measure`, for those that can be known."""
    class_: str = ""
    """With three or more classes, the one that the rest describes."""
    paired: bool = False
    start: int = NEVER
    """Of the time in which both ran, like `end`. NEVER if they never did."""
    end: int = NEVER
    predictions: tuple[int, int] = (0, 0)
    """Of the incumbent and the candidate in that time."""
    outcomes: int = 0
    """Those that count, of both versions together. Silence is one where it means negative."""
    more_outcomes: int | None = None
    """About how many would settle it if the differences stayed. None if none would, or it is."""
    notes: tuple[str, ...] = ()
    """Sentences on what cannot be known."""

    @property
    def together(self) -> bool:
        return self.start != NEVER
