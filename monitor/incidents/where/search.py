"""Searches the fields, singly and in pairs, for the part that changed more than the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb, log

import numpy as np
from scipy.special import ndtri

from monitor.baselines.snapshot import Snapshot
from monitor.incidents.incident import Incident, Part
from monitor.incidents.where.evidence import Counts, Drawn, drawn
from monitor.incidents.where.fields import Field
from monitor.incidents.where.rates import HARMFUL
from monitor.incidents.where.spans import Spans
from monitor.sample.strata import is_searched
from monitor.stats import contrast
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.watchlist import OTHER

_LEVEL = 0.02
"""The chance of naming anything when nothing stands out, shared among all that is tried."""
_MOST_VALUES = 5
_ON_ITS_OWN = 2.5
"""In standard deviations: what each value of several, and each half of a pair, must add."""
_CLEARLY = 5
"""By how much gain one field must beat another that could explain the change as well."""
_SHOWS = 3
"""In standard deviations: how far a rate of the whole moves if it shows the incident."""
_BULK = 0.25
_MAY_BE_A_MIX = ("prior_shift", "population_shift", "unconfirmed_shift")


@dataclass(frozen=True)
class Choice:
    """Some of a field's values."""

    field: Field
    codes: tuple[int, ...]
    tries: float
    """Among how many it was chosen."""
    gain: float
    """Less what so many tries would win by chance."""


Place = Sequence[Choice]
"""The cases that are in each."""


@dataclass(frozen=True)
class _Test:
    unit: Floats
    way: Floats
    """By rate: 1 or −1 as it rose or fell, and 0 if it is not what changed."""
    fields: int
    bulk: Floats
    """By rate: the least share of the whole's change that the part must account for."""

    def gain(self, part: Floats, whole: Floats) -> Floats:
        found: Floats = contrast.gain(part, _less(whole, part), self.unit, self.way).sum(0)
        return found

    def excess(self, part: Floats, rest: Floats) -> Floats:
        found: Floats = contrast.excess(part, rest, self.unit, self.way)[self.way != 0].max(0)
        return found

    def bar(self, tries: float) -> float:
        return float(-ndtri(_LEVEL / (tries * self.fields * np.count_nonzero(self.way))))

    def holds(self, table: Floats, codes: Sequence[int], tries: float) -> bool:
        part, rest = _divided(table, codes)
        # The other values show how much a part of this field wanders.
        parts = np.concatenate([part, table], 3)
        z = contrast.excess(parts, _less(part + rest, parts), self.unit, self.way)[:, 0]
        due = contrast.explained(part, rest)[0][:, 0] >= self.bulk
        return bool(((z >= self.bar(tries)) & due & (self.way != 0)).any())


def parts_of(place: Place) -> tuple[Part, ...]:
    named = ((one.field.name, value) for one in place for value in one.field.called(one.codes))
    return tuple(Part(*part) for part in named)


def locate(snapshot: Snapshot, incident: Incident, spans: Spans) -> Place:
    """Empty unless one place stands out from the rest, and from every other that it overlaps."""
    settings = snapshot.config.model(incident.model)
    if len(spans) < 2 or not (fields := len({*settings.segments, *settings.context})):
        return ()
    counts = Counts(snapshot, incident, spans)
    if counts.rates.stretches < len(spans):
        return ()
    way, bulk = _direction(counts, incident.segment)
    test = _Test(counts.unit, way, fields, bulk)
    exact = _single(counts.fields, test)
    sample = drawn(snapshot, incident.model, spans, counts.rates) if is_searched(settings) else None
    tables = (
        [(field, sample.table(field, codes)) for field, codes in sample.fields] if sample else []
    )
    found = exact
    if sample:
        test = _Test(sample.unit, way, fields, bulk)
        found = _pair(sample, tables, test) or _either(exact, tables, test, settings.segments)
    if not found and incident.cause in _MAY_BE_A_MIX:
        found = _grown(counts.fields, _Test(counts.unit, way, fields, bulk))
        found = found or _grown(tables, test)
    return found


def _direction(counts: Counts, segment: tuple[str, str]) -> tuple[Floats, Floats]:
    """If some rates clearly show the incident, a part that strays in another is not its place."""
    table = counts.whole
    for field, own in counts.fields:
        if field.name == segment[0] and segment[1] in field.values:
            table = own[..., [field.values.index(segment[1])]]
    z = contrast.change(table, counts.unit)[:, 0]
    clear = np.abs(z) >= max(np.abs(z).max() / 2, _SHOWS)
    harm = np.array([HARMFUL[name] for name in counts.rates.names], np.float64)
    way = np.where(clear, np.sign(z), harm * (np.abs(z).max() < 2 * _SHOWS))
    return way, np.where(clear & (not segment[0]), _BULK, -np.inf)


def _ranked(tables: Iterable[tuple[Field, Floats]], test: _Test) -> list[tuple[Choice, Floats]]:
    """The best choice of each field, best first, with the field's table."""
    tables = ((field, _known(table)) for field, table in tables)
    found = [(_choose(field, table, test), table) for field, table in tables]
    return sorted(found, key=lambda one: -one[0].gain)


def _single(tables: Iterable[tuple[Field, Floats]], test: _Test) -> Place:
    if not (ranked := _ranked(tables, test)):
        return ()
    (best, table), *others = ranked
    # Two names for the same cases gain exactly alike, and then either will do.
    rivals = (one for one, _ in others if one.field.name != best.field.name)
    if any(1e-6 < _unspent(best) - _unspent(one) < _CLEARLY for one in rivals):
        return ()
    return [best] if test.holds(table, best.codes, best.tries) else ()


def _either(
    exact: Place, tables: list[tuple[Field, Floats]], test: _Test, segments: Sequence[str]
) -> Place:
    """Counts are surer than the sample, but only the sample can set a segment against context."""
    gains = {one.field.name: one.gain for one, _ in reversed(_ranked(tables, test))}
    context = max((gain for name, gain in gains.items() if name not in segments), default=-np.inf)
    if exact and (gains[exact[0].field.name] >= context or context < _CLEARLY):
        return exact
    return _single(tables, test)


def _pair(sample: Drawn, tables: list[tuple[Field, Floats]], test: _Test) -> Place:
    """A change in a pair shows in each half, so the search starts from the best of those."""
    codes = {id(field): own for field, own in sample.fields}
    ranked = [one for one, _ in _ranked(tables, test)]
    whole, pairs = tables[0][1].sum(3, keepdims=True), []
    for first in (one for one in ranked[:2] if one.gain > 0):
        inside = np.isin(codes[id(first.field)], first.codes)
        others = (one for one in sample.fields if one[0].name != first.field.name)
        within = [(field, sample.table(field, own, inside)) for field, own in others]
        for second, table in _ranked(within, test)[:1]:
            both, _ = _divided(table, second.codes)
            gain = test.gain(both, whole)[0] - 2 * log(first.tries * second.tries)
            pairs.append((gain, first, second, table))
    if not pairs:
        return ()
    gain, first, second, table = max(pairs, key=lambda pair: pair[0])
    if gain < ranked[0].gain + _CLEARLY or not test.holds(table, second.codes, second.tries):
        return ()
    inside = np.isin(codes[id(second.field)], second.codes)
    table = _known(sample.table(first.field, codes[id(first.field)], inside))
    both, beside = _divided(table, first.codes)
    needed = test.excess(both, beside)[0] >= _ON_ITS_OWN
    stands_out = test.excess(both, _less(whole, both))[0] >= test.bar(first.tries * second.tries)
    return [first, second] if needed and stands_out else ()


def _choose(field: Field, table: Floats, test: _Test) -> Choice:
    whole = table.sum(3, keepdims=True)
    if field.edges:
        options, tries = _ranges(table)
    else:
        options, tries = _sets(field, table, test)
    gains = test.gain(table @ _members(options, len(field.values)), whole) - 2 * np.log(tries)
    best = int(gains.argmax())
    return Choice(field, options[best], tries[best], float(gains[best]))


def _ranges(table: Floats) -> tuple[list[tuple[int, ...]], list[float]]:
    """One that had no cases before is left out: a time or a counter is always in a new range."""
    last, old = table.shape[3] - 1, table[:, :, :-1].sum((0, 1, 2))
    runs = (range(low, high) for low in range(1, last) for high in range(low + 1, last + 1))
    options = [(0,), *(tuple(run) for run in runs if len(run) < last - 1 and old[list(run)].all())]
    return options, [len(options)] * len(options)


def _sets(field: Field, table: Floats, test: _Test) -> tuple[list[tuple[int, ...]], list[float]]:
    """Each value, and the few that gain most together if each stands out from what is left."""
    named = [code for code, value in enumerate(field.values) if value not in ("", OTHER)]
    whole = table.sum(3, keepdims=True)
    size = int(np.count_nonzero(table[..., named].sum((0, 1, 2))))
    gains = test.gain(table[..., named], whole)
    order = [named[n] for n in np.argsort(-gains)[:_MOST_VALUES] if gains[n] > 1]
    options: list[tuple[int, ...]] = [(code,) for code in named]
    for some in (order[:n] for n in range(2, min(len(order), size - 1) + 1)):
        if (test.excess(table[..., some], _divided(table, some)[1]) >= _ON_ITS_OWN).all():
            options.append(tuple(some))
    return options, [max(comb(size, len(one)) * len(one), 1) for one in options]


def _grown(tables: Iterable[tuple[Field, Floats]], test: _Test) -> Place:
    """A part that is as it always was, but whose larger share accounts for the change."""
    found = []
    for field, table in ((field, _known(table)) for field, table in tables):
        singles = [(code,) for code, value in enumerate(field.values) if value not in ("", OTHER)]
        options = _ranges(table)[0] if field.edges else singles
        part = table @ _members(options, len(field.values))
        rest = _less(table.sum(3, keepdims=True), part)
        amounts = (part + rest)[..., :1] + 1e-9
        unit = (amounts * test.unit).sum(1) / amounts.sum(1)
        z = contrast.change(np.stack([part.sum(1), rest.sum(1)], 1), np.stack([unit, unit], 1))
        due = contrast.explained(part, rest)[1]
        sure = (z >= test.bar(len(options))) & (due >= 2 / 3) & (test.way != 0)[:, None]
        sure &= rest[:, :, -1].any(1)
        if sure.any():
            best = int((z * sure).max(0).argmax())
            found.append(Choice(field, options[best], len(options), (z * sure).max()))
    return sorted(found, key=lambda one: -one.gain)[:1]


def _known(table: Floats) -> Floats:
    """Without the stretches in which no case had the field, as before the config named it."""
    known: Bools = table[..., 1:].sum((0, 1, 3)) > 0
    return table * known[:, None]


def _members(options: Sequence[Sequence[int]], values: int) -> Floats:
    members = np.zeros((values, len(options)))
    for n, codes in enumerate(options):
        members[list(codes), n] = 1
    return members


def _divided(table: Floats, codes: Sequence[int] | Ints) -> tuple[Floats, Floats]:
    part = table[..., list(codes)].sum(3, keepdims=True)
    return part, _less(table.sum(3, keepdims=True), part)


def _less(whole: Floats, part: Floats) -> Floats:
    rest = whole - part
    return np.where(rest > 1e-6, rest, 0)


def _unspent(choice: Choice) -> float:
    return choice.gain + 2 * log(choice.tries)
