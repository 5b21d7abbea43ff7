"""What an edit of `threshold` or `threshold_since` does to the eras by itself."""

from monitor.baselines.eras import ALWAYS, Era
from monitor.config import ModelConfig
from monitor.times import FOREVER, ceil_to, floor_to


def first_eras(settings: ModelConfig, step: int) -> tuple[Era, ...]:
    if (since := settings.threshold_since) is None:
        return (ALWAYS._replace(threshold=settings.threshold),)
    return changed((ALWAYS,), since, since, settings.threshold, step)


def redated(eras: tuple[Era, ...], since: int | None, step: int) -> tuple[Era, ...]:
    """With the last change at the time that the config gives."""
    earlier, last = eras[:-1] or (ALWAYS,), eras[-1]
    if since is None or since <= earlier[-1].start or ceil_to(since, step) == last.start:
        return eras
    if last.own != earlier[-1].own and last.threshold == earlier[-1].threshold:
        return eras  # That change was a segment's or a version's.
    return changed(earlier, min(earlier[-1].stop, since), since, last.threshold, step)


def changed(
    eras: tuple[Era, ...], stop: int, start: int, threshold: float | None, step: int
) -> tuple[Era, ...]:
    ended = eras[-1]._replace(stop=max(floor_to(stop, step), eras[-1].start))
    own = tuple((name, cut) for name, cut in ended.own if name[0] and threshold is not None)
    begun = Era(ceil_to(start, step), FOREVER, threshold, ended.classes_since, own)
    return (*eras[:-1], ended, begun)
