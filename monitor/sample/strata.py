"""Which cases the sample keeps: of each model, hour and stratum, those whose ids hash lowest.

This is bottom-k sampling. The sample of a union is the sample of its parts' samples, so neither
batches, nor their order, nor shards can change it.
"""

from typing import NamedTuple

from monitor.config import ModelConfig

MISTAKES = 1024
"""A stratum is a predicted class, or this plus the true class for cases known to be wrong."""
_CASES = 512
_FLAGS = 32
_MISTAKES = 32


class Room(NamedTuple):
    """For one model and hour, in each stratum of a kind."""

    unflagged: int
    flagged: int
    mistakes: int


def is_searched(model: ModelConfig) -> bool:
    """Whether its cases can tell more than its counts, which have each segment but no pair."""
    return bool(model.context) or len(model.segments) > 1


def room_of(model: ModelConfig) -> Room:
    """Flags get as much room as the rest, however rare they are.

    >>> room_of(ModelConfig(context=["sdk"])), room_of(ModelConfig())
    (Room(unflagged=256, flagged=256, mistakes=16), Room(unflagged=0, flagged=32, mistakes=16))
    """
    classes = len(model.classes)
    mistakes = max(_MISTAKES // classes, 2)
    if is_searched(model):
        each = max(_CASES // classes, 2)
        return Room(each, each, mistakes)
    # Where silence means negative, a false positive has no outcome to tell its id.
    return Room(0, max(_FLAGS // (classes - 1), 2), mistakes)
