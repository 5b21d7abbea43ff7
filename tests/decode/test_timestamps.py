import time
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.decode.columns import Values
from monitor.decode.timestamps import AMBIGUOUS_TIME, BAD_TIME, NO_TIME, TimeReader
from tests.support.decoding import NOON, Decoding


def read(*values, order=None):
    return TimeReader(order).read(Values(list(values))).tolist()


@pytest.fixture
def far_from_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX+7")
        time.tzset()
        yield
    time.tzset()


def test_all_spellings_are_one_time_line_whatever_the_local_zone(far_from_utc):
    spellings = [
        *("2026-01-01T12:00:00Z", "2026-01-01T17:30:00+05:30", "2026-01-01T12:00:00"),
        *("2026-01-01T07:00:00-0500", "2026-01-01 12:00:00 UTC", "2026-01-01 12:00:00+00"),
        *("2026-01-01T12:00:00.000000123Z", "20260101T120000Z", " 2026-01-01t12:00z "),
        *("2026/01/01 12:00", "1.1.2026 12:00:00", "1 Jan 2026 12:00", "January 1, 2026 12:00 PM"),
        *("Thu, 01 Jan 2026 12:00:00 GMT", "01-JAN-26 12:00:00", "2026-01-01 04:00:00.000 -0800"),
        *(NOON // 1000, NOON / 1000, NOON, NOON * 1000, NOON * 10**6, str(NOON), "1.7672688e9"),
        "20260101120000",
    ]
    assert dict(zip(map(repr, spellings), read(*spellings), strict=True)) == dict.fromkeys(
        map(repr, spellings), NOON
    )


def test_a_date_in_eight_digits_is_a_date():
    assert read(20260101, "20260101") == [NOON - 12 * 3_600_000] * 2


def test_no_unit_loses_a_millisecond_to_rounding():
    times = list(range(NOON, NOON + 3000))
    for scale in (1000, 10**6):
        assert read(*(ms * scale for ms in times)) == times
    assert read(*(ms / 1000 for ms in times)) == times


@pytest.mark.parametrize(
    "bad",
    [
        *("2026-02-29T12:00:00Z", "2026-01-01T25:00:00Z", "2026-00-01T12:00:00Z", "12:00", "1/2"),
        *("2026-01-01T12:00:0xZ", "2026-01-01T12:00:00X", "2026-01-01 12:00 EST", "1e999"),
    ],
)
def test_an_impossible_time_is_bad_even_beside_a_good_one_of_its_layout(bad):
    assert read("2026-01-01T12:00:00Z", bad) == [NOON, BAD_TIME]


def test_day_and_month_are_never_guessed():
    assert read("01-09-2018", None) == [AMBIGUOUS_TIME, NO_TIME]
    assert read("01-09-2018", order="day-first") == read("2018-09-01")
    assert read("1/9/18 12:30 AM", order="month-first") == read("2018-01-09T00:30")


def test_an_event_without_a_time_has_its_record_s():
    batch = Decoding()("outcomes", {"id": 1, "label": 1}, {"id": 1, "label": 1, "ts": NOON - 1})
    assert batch.outcomes.ts.tolist() == [NOON, NOON - 1]


ZONES = st.integers(-14 * 4, 14 * 4).map(lambda n: timezone(timedelta(minutes=15 * n)))
MOMENTS = st.datetimes(datetime(1970, 1, 2), datetime(2200, 1, 1), timezones=ZONES)


@settings(derandomize=True, deadline=None)
@given(st.lists(MOMENTS, min_size=1), st.sampled_from(["auto", "milliseconds", "microseconds"]))
def test_iso_times_equal_python_s(moments, digits):
    epoch, millisecond = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)
    expected = [(moment - epoch) // millisecond for moment in moments]
    assert read(*(moment.isoformat(timespec=digits) for moment in moments)) == expected
