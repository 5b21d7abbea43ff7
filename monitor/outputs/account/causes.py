"""Why precision moved, in words that claim no more than the verdict and the bounds do."""

from collections.abc import Callable

from monitor.outputs.account.schema import Interval, Reading
from monitor.outputs.account.words import bounded, percent, ratio, sentences, signed

Format = Callable[[float], str]


def why(reading: Reading, binary: bool, tolerance: float) -> str:
    match reading.verdict:
        case "prior_shift":
            return f"{_prior(reading, binary)}; {_rates_held(reading, binary, tolerance)}."
        case "model_change":
            return f"{_model(reading, binary, tolerance)}."
        case "both":
            model, prior = _model(reading, binary, tolerance), _prior(reading, binary)
            return sentences(f"{model}.", f"{prior}.", _tug_of_war(reading))
        case "unconfirmed_shift":
            return _either(reading, binary)
        case "stable" if reading.view != "live":
            return "No prior shift or model change is established overall."
    return ""


def went(now: Interval, then: float, show: Format = ratio) -> str:
    """For a figure whose bounds lie to one side of the baseline's."""
    return f"{'rose' if now.value > then else 'fell'} from {show(then)} to {show(now.value)}"


def baseline_flag_rate(reading: Reading) -> float | None:
    then = reading.then
    if then.prevalence is None or then.recall is None or then.fpr is None:
        return None
    return then.prevalence * then.recall + (1 - then.prevalence) * then.fpr


def _prior(reading: Reading, binary: bool) -> str:
    now, then = reading.prevalence, reading.then.prevalence
    if reading.flags_alone:
        # The prevalence on show assumes the baseline's recall; only its direction is established.
        return "The class mix moved by more than any change of recall could mimic"
    if now is None or not then or not now.side_of(then):
        text = "The class mix moved"
    elif binary:
        text = f"Positives became {_times(now, then)} ({percent(then)} to {percent(now.value)})"
    else:
        text = f"The class mix moved: this class {went(now, then, percent)} of all cases"
    return text + _effect(reading.prior_effect)


def _times(now: Interval, then: float) -> str:
    rarer = now.value < then
    loose = now.upper > 3 * now.lower
    figure = (now.upper if rarer else now.lower) if loose else now.value
    factor, word = (then / figure, "rarer") if rarer else (figure / then, "more common")
    if factor < 1.5:
        return word
    if loose:
        return f"at least {int(factor * 10) / 10 if factor < 10 else int(factor):g} times {word}"
    return f"about {round(factor, 1) if factor < 3 else round(factor):g} times {word}"


def _effect(effect: Interval | None) -> str:
    if effect is None or not effect.side_of(0):
        return ""
    verb = "raises" if effect.value > 0 else "lowers"
    return f", which alone {verb} precision by {signed(effect.value).lstrip('+−')}"


def _rates_held(reading: Reading, binary: bool, tolerance: float) -> str:
    if reading.view == "live":
        return "the scores fit the baseline's error rates, but no outcome confirms that yet"
    then, expected, effect = reading.then, reading.expected_precision, reading.model_effect
    # The bounds of the model effect include the baseline's own uncertainty.
    checks = [(reading.recall, then.recall), *([(reading.fpr, then.fpr)] if binary else [])]
    shown = all(
        now and mark is not None and _within(now.lower, now.upper, mark, tolerance)
        for now, mark in checks
    )
    if shown and expected and effect:
        mark = expected.value
        if _within(mark + effect.lower, mark + effect.upper, mark, tolerance):
            return "the error rates are unchanged, to within the tolerance"
    return "no change in the error rates is established"


def _within(lower: float, upper: float, mark: float, tolerance: float) -> bool:
    """Whether the odds of both bounds are within the tolerance of the mark's."""
    scale = 1 + tolerance
    least, most = mark / (mark + (1 - mark) * scale), mark / (mark + (1 - mark) / scale)
    return least <= lower and upper <= most


def _model(reading: Reading, binary: bool, tolerance: float) -> str:
    if reading.view == "live":
        return "That points to a model change, and no precision can be estimated without outcomes"
    # Without recall, the split into two effects rests on an assumption.
    effect = _effect(reading.model_effect) if reading.recall else ""
    if field := reading.segment_mix:
        return (
            f"The overall error rates moved{effect}. A new mix of {field} explains that: "
            f"no change is established within any one {field}"
        )
    if reading.noted("recent"):
        precision = f": its precision is {bounded(reading.precision)}" if reading.precision else ""
        return f"That shows in the last part of the window. The whole still dilutes it{precision}"
    rates: list[tuple[str, Interval | None, float | None, Format]] = [
        ("recall", reading.recall, reading.then.recall, ratio)
    ]
    # With more classes, a class's FPR also follows the mix of the others.
    if binary:
        rates.append(("the false positive rate", reading.fpr, reading.then.fpr, percent))
    moved = {
        f"{name} {went(now, then, show)}": not _within(now.value, now.value, then, tolerance)
        for name, now, then, show in rates
        if now and then is not None and now.side_of(then)
    }
    named = [text for text, far in moved.items() if far] or list(moved)
    if named:
        return f"The model's error rates changed: {' and '.join(named)}{effect}"
    if reading.flags_alone and reading.harmful:
        return "The model changed: false alarms rose by more than any prior shift could explain"
    return f"The model's error rates {'got worse' if reading.harmful else 'changed'}{effect}"


def _tug_of_war(reading: Reading) -> str:
    prior, model, precision = reading.prior_effect, reading.model_effect, reading.precision
    if not (prior and model and precision and reading.recall):
        return ""
    if prior.side_of(0) * model.side_of(0) >= 0:
        return ""
    cancel = abs(prior.value + model.value) < min(abs(prior.value), abs(model.value)) / 2
    return "The two largely cancel." if cancel else "The two pull in opposite directions."


def _either(reading: Reading, binary: bool) -> str:
    if reading.view == "live":
        source, rate, then = "Predictions alone", reading.flag_rate, baseline_flag_rate(reading)
        rose = None if rate is None or then is None else rate > then
        model = "raises more false alarms" if rose else "catches less than it did"
    else:
        source, rose = "The outcomes", not reading.harmful
        model = "got better" if rose else "got worse"
    prior = f"positives became {'more common' if rose else 'rarer'}"
    if rose is None or not binary:
        prior, model = "the class mix moved", "errs at other rates"
    return (
        f"{source} cannot say why: either {prior} (a prior shift), "
        f"or the model {model} (a model change)."
    )
