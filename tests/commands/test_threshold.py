import json

import numpy as np
import pytest
from sklearn.metrics import precision_score

from monitor.sources.simulator import Truth
from tests.support.command import command

TRUTH = Truth(0.1, 0.7, 0.03)


def cases_in(path, size=20_000, seed=0):
    label, score = TRUTH.draw(np.random.default_rng(seed), size)
    path.write_text(
        "score,label\n" + "".join(f"{s},{y}\n" for s, y in zip(score, label, strict=True))
    )
    return label, score


@pytest.fixture
def file(tmp_path):
    cases_in(tmp_path / "cases.csv")
    return tmp_path / "cases.csv"


def advice(*arguments):
    return json.loads(command("threshold", "--json", *arguments).stdout)


@pytest.mark.parametrize("prevalence", [0.1, 0.02])
def test_the_advised_threshold_meets_its_target_on_fresh_cases(file, prevalence):
    found = advice(file, "--precision", 0.6, "--prevalence", prevalence)
    label, score = Truth(prevalence, 0.7, 0.03).draw(np.random.default_rng(1), 1_000_000)
    assert found["met"] and found["prevalence"] == prevalence
    assert 0.6 <= precision_score(label, score >= found["threshold"]) < 0.8


def test_a_second_file_confirms(file, tmp_path):
    label, score = cases_in(tmp_path / "other.csv", 5000, seed=2)
    found = advice(file, "--precision", 0.8, "--confirm", tmp_path / "other.csv")
    flagged = score >= found["threshold"]
    assert (found["cases"], found["flags"]) == (5000, flagged.sum())
    assert found["precision"]["value"] == pytest.approx(label[flagged].mean())


def test_an_unreachable_target_says_so_and_gives_the_best(file):
    said = command("threshold", file, "--precision", 0.9999, code=3).stdout
    assert said.startswith("No threshold surely reaches") and "recall" in said


def test_a_capacity_gives_precision_at_k(file):
    label, score = cases_in(file)
    found = advice(file, "--capacity", 50, "--per-day", 2000)
    assert found["flags"] == 500
    assert found["precision"]["value"] == pytest.approx(label[np.argsort(-score)[:500]].mean())


def test_the_cheapest_threshold_rises_as_positives_grow_rare(file):
    def cost(found, prevalence):
        (_, missed), (false, _) = Truth(prevalence, 0.7, 0.03).shares(np.array([0, found, 1]))
        return false + 5 * missed

    costs = "--false-alarm-cost", 1, "--miss-cost", 5
    chosen = {p: advice(file, *costs, "--prevalence", p)["threshold"] for p in (0.1, 0.01)}
    assert chosen[0.01] > chosen[0.1]
    for prevalence, found in chosen.items():
        least = min(cost(t, prevalence) for t in np.linspace(0.01, 0.99, 99))
        assert cost(found, prevalence) < 1.05 * least


def test_the_curve_is_given_at_both_prevalences(file):
    curve = advice(file, "--curve", "--prevalence", 0.01)["curve"]
    assert curve["precision"][-1] == pytest.approx(0.01)
    assert curve["baseline_precision"][-1] == pytest.approx(0.1, abs=0.01)


def test_three_classes_are_micro_averaged(tmp_path):
    rng = np.random.default_rng(0)
    score, predicted = rng.uniform(0.34, 1, 6000).round(3), rng.integers(0, 3, 6000)
    label = (predicted + (rng.random(6000) > score)) % 3
    rows = "".join(f"{s},{p},{y}\n" for s, p, y in zip(score, predicted, label, strict=True))
    (tmp_path / "cases.csv").write_text("score,prediction,label\n" + rows)
    (tmp_path / "c.yaml").write_text("defaults: {classes: [0, 1, 2]}")
    found = advice(tmp_path / "cases.csv", "-c", tmp_path / "c.yaml", "--precision", 0.85)
    kept = score >= found["threshold"]
    assert (found["averaging"], found["prevalence"]) == ("micro", None)
    assert found["recall"]["value"] == pytest.approx((kept & (label == predicted)).mean(), abs=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "one goal"), (["--precision", 90], "--precision"), (["--capacity", 9], "--per-day")],
)
def test_a_bad_request_names_its_cause(file, options, cause):
    assert cause in command("threshold", file, *options, code=2).stderr
