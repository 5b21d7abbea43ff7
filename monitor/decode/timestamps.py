"""Times as producers and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from monitor.config.mapping import DateOrder
from monitor.decode.columns import NO_ROWS, Column, text_of
from monitor.labels import is_blank
from monitor.times import MINUTE, NEVER, from_datetime

NO_TIME = NEVER
BAD_TIME = NEVER + 1
AMBIGUOUS_TIME = NEVER + 2

# As seconds, 1e11 is in the year 5138; as milliseconds, in 1973. And so on for each unit.
_UNIT_ENDS = np.array([1e11, 1e14, 1e17])
_MICROSECONDS = np.array([1e6, 1e3, 1, 1e-3])
_ISO = re.compile(rb"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?)(Z| UTC|[+-]\d\d:?\d\d|)")
_CLOCK = re.compile(
    r"(?P<day>.+?)(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" *(?P<half>[AP]M)? *(?:UTC|GMT|Z)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?"
)
_COMPACT = re.compile(r"(20\d{6})(\d{6})?")
_EITHER_ORDER = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d{4}|\d\d)")
_DAY_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%d %m %y", "%d %b %Y", "%d %b %y", "%d %B %Y"),
    *("%b %d %Y", "%B %d %Y", "%a %d %b %Y", "%A %B %d %Y", "%A %d %B %Y"),
)


class TimeReader:
    def __init__(self, date_order: DateOrder | None) -> None:
        self._order = date_order
        self.orders_seen: set[DateOrder] = set()
        """The orders that some date, such as 13/01/2027, could only have been in."""

    def read(self, column: Column) -> NDArray[np.int64]:
        """Milliseconds, or NO_TIME, BAD_TIME or AMBIGUOUS_TIME."""
        numbers, rest = column.numbers()
        if (compact := _may_be_compact(numbers)).any():
            rest = np.union1d(rest, np.flatnonzero(compact))
        if not len(rest):
            return _from_epoch(numbers)
        others = column.take(rest)
        spelled = np.full(len(rest), BAD_TIME)
        for rows, text in others.texts().by_length():
            spelled[rows] = _from_iso(text)
        if len(odd := np.flatnonzero(spelled == BAD_TIME)):
            codes, values = others.take(odd).categories()
            spelled[odd] = np.array([self._read_one(value) for value in values])[codes]
        if len(rest) == len(numbers):
            return spelled
        times = _from_epoch(numbers)
        times[rest] = spelled
        return times

    def _read_one(self, value: object) -> int:
        if is_blank(value):
            return NO_TIME
        text = text_of(value).strip().upper()
        if len(text) > 64:
            return BAD_TIME
        with suppress(ValueError):
            if compact := _COMPACT.fullmatch(text):
                return from_datetime(datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}"))
        with suppress(ValueError):
            number = float(text.replace(",", "."))
            return int(_from_epoch(np.array([number]))[0])
        with suppress(ValueError):
            return from_datetime(datetime.fromisoformat(text))
        with suppress(ValueError):
            if parts := _CLOCK.fullmatch(text):
                return self._from_parts(parts)
        return BAD_TIME

    def _from_parts(self, parts: re.Match[str]) -> int:
        day = parts["day"]
        if numeric := _EITHER_ORDER.fullmatch(day):
            first, second, year = numeric.groups()
            if self._order is None:
                if (int(first) > 12) != (int(second) > 12):
                    self.orders_seen.add("day-first" if int(first) > 12 else "month-first")
                if int(first) != int(second):
                    return AMBIGUOUS_TIME
            if self._order == "month-first":
                day = f"{second} {first} {year}"
        hour = int(parts["hour"] or 0)
        if parts["half"]:
            hour = hour % 12 + 12 * (parts["half"] == "PM")
        iso = f"{_day(day)}T{hour:02}{parts['rest'] or ''}{parts['offset'] or ''}"
        return from_datetime(datetime.fromisoformat(iso))


@lru_cache(maxsize=4096)
def _day(text: str) -> date | None:
    words = " ".join(re.split(r"[ ,./-]+", text))
    if len(words) >= len("1 1 27"):
        for layout in _DAY_FORMATS:
            with suppress(ValueError):
                return datetime.strptime(words, layout).date()
    return None


def _may_be_compact(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Like 20260101 or 20260101120000, which as epoch numbers are in 1970 and in 2612."""
    return ((numbers >= 20e6) & (numbers < 21e6)) | ((numbers >= 20e12) & (numbers < 21e12))


def _from_epoch(numbers: NDArray[np.float64]) -> NDArray[np.int64]:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    usable, odd = numbers, NO_ROWS
    if not (numbers.min(initial=0) >= 0 and numbers.max(initial=0) < 1e20):
        valid = (numbers >= 0) & (numbers < 1e20)
        odd = np.flatnonzero(~valid)
        usable = np.where(valid, numbers, numbers[valid.argmax()] if valid.any() else 0)
    least, most = np.searchsorted(
        _UNIT_ENDS, [usable.min(initial=1e20), usable.max(initial=0)], "right"
    )
    unit = least if least == most else np.searchsorted(_UNIT_ENDS, usable, "right")
    # Rounding first undoes the float error that would put a time just before its millisecond.
    times: NDArray[np.int64] = np.rint(usable * _MICROSECONDS[unit]).astype(np.int64) // 1000
    times[odd] = np.where(np.isnan(numbers[odd]), NO_TIME, BAD_TIME)
    return times


def _from_iso(text: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Reads the rows that are laid out as the first is, and gives BAD_TIME for the others."""
    times = np.full(len(text), BAD_TIME)
    if not (layout := _ISO.fullmatch(text[0].tobytes())):
        return times
    places = np.ascontiguousarray(text.T)
    digits = places - np.uint8(ord("0"))
    is_digit = digits[:, 0] < 10
    valid = (digits[is_digit] < 10).all(axis=0)
    valid &= (places[~is_digit] == places[~is_digit, :1]).all(axis=0)

    def number(start: int, end: int) -> NDArray[np.int32]:
        total = np.zeros(len(text), np.int32)
        for place in digits[start:end]:
            total *= 10
            total += place
        return total

    year, month, day = number(0, 4), number(5, 7), number(8, 10)
    hour, minute, second = number(11, 13), number(14, 16), number(17, 19)
    valid &= (year >= 1970) & (month >= 1) & (month <= 12) & (day >= 1)
    valid &= (hour < 24) & (minute < 60) & (second < 60)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0)
    first_days = np.arange(months.max() + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    days = first_days[months] + (day - 1)
    valid &= days < first_days[months + 1]

    zone, fraction = layout.end(1), max(0, min(layout.end(1), 23) - 20)
    millis = second * 1000 + number(20, 20 + fraction) * 10 ** (3 - fraction)
    minutes = hour * 60 + minute
    if (sign := layout[2][:1]) in (b"+", b"-"):
        offset = number(zone + 1, zone + 3) * 60 + number(len(places) - 2, len(places))
        valid &= offset < 24 * 60
        minutes -= offset if sign == b"+" else -offset
    return np.where(valid, (days * (24 * 60) + minutes) * MINUTE + millis, times)
