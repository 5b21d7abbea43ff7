from dataclasses import replace

import numpy as np
import pytest

from monitor.times import HOUR, MINUTE, format_time
from tests.support.streams import (
    HEALTHY,
    RATES,
    at,
    batch_of,
    delayed,
    holds,
    hours_of,
    new_engine,
    note_keys,
    one,
    pick,
    replayed,
    reported,
)

GIVEN = {"baseline": RATES}
SILENCE = GIVEN | {"missing": "negative", "horizon": "20m"}
FINDINGS = {"prior_shift", "model_change", "both", "unconfirmed_shift"}


def chance(stream, rate):
    return np.random.default_rng(1).random(len(stream)) < rate


def test_an_audit_of_the_unflagged_is_weighted_up():
    stream = hours_of(HEALTHY, per_hour=200_000)
    labelled = (stream.predicted == 1) | chance(stream, 0.02)
    row = one(replayed(stream, GIVEN, labelled, confidence=0.999))
    assert row["tp"] + row["fp"] + row["fn"] + row["tn"] == labelled.sum()
    assert holds(row["recall"], HEALTHY.tpr) and row["recall"]["upper"] < 0.85
    assert row["verdict"] == "stable"


def test_fixed_reviews_do_not_blame_the_model_for_a_busy_spell():
    stream = hours_of(*[HEALTHY] * 9, *[replace(HEALTHY, prevalence=0.4)] * 3)
    hour, flagged = (stream.ts - at(0)) // HOUR, stream.predicted == 1
    rate = np.where(flagged, 200 / np.bincount(hour, flagged)[hour], 0.05)
    row = one(replayed(stream, GIVEN, chance(stream, rate), every=12 * HOUR, windows=["12h"]))
    truth = stream.label[flagged].mean()
    assert row["tp"] / (row["tp"] + row["fp"]) < truth - 0.08
    assert row["precision"]["value"] == pytest.approx(truth, abs=0.015)
    assert row["verdict"] == "prior_shift"


def test_what_the_highest_scores_leave_unreviewed_widens_the_bounds():
    stream = hours_of(HEALTHY)
    row = one(replayed(stream, GIVEN, stream.score > 0.6))
    assert row["tp"] / (row["tp"] + row["fp"]) > HEALTHY.precision + 0.05
    assert holds(row["precision"], HEALTHY.precision)
    assert row["verdict"] not in FINDINGS


@pytest.mark.parametrize("baseline", [RATES, {"learn": "3h"}])
@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "stable"),
        ({"fpr": 0.04}, "model_change"),
        ({"prevalence": 0.01}, "unconfirmed_shift"),
        ({"tpr": 0.14}, "unconfirmed_shift"),
    ],
)
def test_flags_alone_show_a_rise_in_fpr_but_not_why_true_positives_fell(baseline, change, verdict):
    stream = hours_of(*[HEALTHY] * 3, replace(HEALTHY, **change))
    row = one(replayed(stream, {"baseline": baseline}, stream.predicted == 1), 4)
    assert (row["verdict"], row["recall"]) == (verdict, None)
    if verdict == "unconfirmed_shift":
        assert "prevalence" in row["notes"][0]["text"] and "recall" in row["notes"][0]["text"]
        assert holds(row["prevalence"], 0.01) if baseline is RATES else row["prevalence"] is None


def test_silence_counts_as_negative_when_the_config_says_so():
    stream = hours_of(HEALTHY, replace(HEALTHY, prevalence=0.01))
    assert pick(replayed(stream, SILENCE, stream.label == 1)) == pick(replayed(stream, SILENCE))


def test_positives_alone_under_ignore_give_no_estimate_and_name_the_key():
    stream = hours_of(replace(HEALTHY, fpr=0.05))
    row = one(replayed(stream, GIVEN, stream.label == 1))
    assert (row["precision"], row["prevalence"]) == (None, None)
    assert (row["verdict"], note_keys(row)) == ("insufficient_data", ["missing"])


def test_positives_alone_do_not_make_a_precise_model_perfect():
    stream = hours_of(HEALTHY)
    row = one(replayed(stream, GIVEN, stream.label == 1))
    assert row["tp"] > row["flagged"] / 2
    assert (row["precision"], note_keys(row)) == (None, ["missing"])


def test_chargebacks_under_ignore_leave_the_reviewed_flags_usable():
    stream = hours_of(HEALTHY)
    row = one(replayed(stream, GIVEN, (stream.predicted == 1) | (stream.label == 1)))
    assert (row["recall"], row["verdict"], note_keys(row)) == (None, "stable", ["missing"])


def test_a_small_sample_that_is_all_right_is_believed_once_the_feed_has_shown_negatives():
    stream = hours_of(HEALTHY, HEALTHY)
    labelled = stream.ts < at(1)
    labelled[np.flatnonzero(~labelled & (stream.predicted == 1) & (stream.label == 1))[::100]] = (
        True
    )
    row = one(replayed(stream, GIVEN, labelled), 2)
    assert holds(row["precision"], HEALTHY.precision) and not row["notes"]


def test_the_early_view_judges_flags_before_chargebacks_can():
    stream = hours_of(HEALTHY, replace(HEALTHY, fpr=0.04))
    stream = delayed(stream, np.where(stream.predicted == 1, 10 * MINUTE, 20 * HOUR))
    cards = {
        "horizon": "2d",
        "settle": {"flagged": "15m", "unflagged": "1d"},
        "missing": {"flagged": "ignore", "unflagged": "negative"},
    }
    rows = replayed(stream, GIVEN | cards, (stream.predicted == 1) | (stream.label == 1))
    early, settled = one(rows, 2, view="early"), one(rows, 2)
    assert rows.index(early) < rows.index(one(rows, 1))
    assert (early["verdict"], early["recall"], early["fn"]) == ("model_change", None, None)
    assert settled["verdict"] == "model_change"
    assert settled["recall"]["value"] == pytest.approx(HEALTHY.tpr, abs=0.06)


@pytest.mark.parametrize("missing", ["ignore", "negative"])
def test_positives_slower_than_settle_give_no_verdict_and_name_the_key(missing):
    stream = hours_of(*[HEALTHY] * 8)
    slow = np.random.default_rng(0).uniform(0, 3 * HOUR, len(stream))
    stream = delayed(stream, np.where(stream.label == 1, slow, MINUTE))
    settings = GIVEN | {"horizon": "4h", "missing": missing}
    hasty = pick(replayed(stream, settings | {"settle": "10m"}))
    assert {(row["verdict"], row["precision"]) for row in hasty[1:]} == {
        ("insufficient_data", None)
    }
    assert all("settle" in note_keys(row) for row in hasty[1:])
    assert {row["verdict"] for row in pick(replayed(stream, settings))} == {"stable"}


def test_settling_waits_for_a_silent_feed_and_goes_on_when_it_catches_up():
    stream, engine = hours_of(*[HEALTHY] * 6), new_engine(SILENCE)
    engine.expect_feed("outcomes")
    engine.ingest(batch_of(engine, stream, (stream.label == 1) & (stream.outcome_ts < at(2))))
    engine.advance(at(6))
    row, status = one(reported(engine)), engine.report().models["m"]
    assert row["verdict"] == "stable" and row["end"] < format_time(at(2))
    assert status.feed_wait == pytest.approx(4 * HOUR, abs=2 * MINUTE)


def test_a_nightly_feed_is_waited_for():
    stream = hours_of(*[HEALTHY] * 30, per_hour=4000)
    nightly = replace(stream, outcome_ts=np.where(stream.ts < at(24), at(24.5), at(48.5)))
    rows = replayed(nightly, SILENCE | {"horizon": "26h"}, stream.label == 1)
    assert pick(rows)[:22] == pick(replayed(stream, SILENCE))[:22]
    assert not FINDINGS & {row["verdict"] for row in rows}


@pytest.mark.parametrize("back_at", [4, 99])
def test_hours_that_the_feed_never_covered_do_not_read_as_zero_precision(back_at):
    stream = hours_of(*[HEALTHY] * 6)
    spoke = (stream.outcome_ts < at(2)) | (stream.outcome_ts > at(back_at))
    rows = pick(replayed(stream, SILENCE, (stream.label == 1) & spoke))
    assert rows[0]["verdict"] == "stable"
    assert (rows[2]["precision"], note_keys(rows[2])) == (None, ["outcomes"])
    assert not FINDINGS & {row["verdict"] for row in rows}


def test_outcomes_lost_to_retention_do_not_become_negatives():
    stream, engine = hours_of(*[HEALTHY] * 3, per_hour=1000), new_engine(SILENCE)
    kept = (stream.outcome_ts < at(1.2)) | (stream.outcome_ts > at(1.9))
    engine.lose_outcomes(at(1.2), at(1.9))
    engine.ingest(batch_of(engine, stream, (stream.label == 1) & kept))
    engine.advance(at(2) + 20 * MINUTE)
    row = one(reported(engine))
    assert holds(row["precision"], HEALTHY.precision) and "outcomes" in note_keys(row)
