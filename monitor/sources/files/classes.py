"""Classes from the data, for a run without a config."""

from collections import Counter

from monitor.config.model import MAX_CLASSES
from monitor.errors import InputError
from monitor.labels import canonical

_STRAYS = 0.05
_FEW = 10
_POSITIVE = {"1", "y", "t", "p", "pos", "positive", "fraud", "fraudulent", "spam", "abuse", "toxic"}
_POSITIVE |= {"anomaly", "malicious", "flagged", "churn"}
_NEGATIVE = {"0", "n", "f", "neg", "negative", "legit", "legitimate", "ham", "normal", "benign"}
_NEGATIVE |= {"ok", "clean", "genuine", "safe"}


def infer_classes(predicted: Counter[str], labelled: Counter[str]) -> list[str]:
    """
    >>> infer_classes(Counter(spam=5, ham=90), Counter(Spam=4, HAM=88, oops=1))
    ['ham', 'spam']
    >>> infer_classes(Counter(a=5, b=5), Counter(a=4, b=4, c=2))
    ['a', 'b', 'c']
    """
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for name, count in (predicted + labelled).most_common():
        counts[canonical(name)] += count
        spelling.setdefault(canonical(name), name)
    names = set(counts) - {"prediction", "label"}  # The header again, where files were joined.
    # A class is both predicted and confirmed; a few values that are not are taken for typos.
    sides = [set(map(canonical, side)) for side in (predicted, labelled) if side]
    agreed = names.intersection(*sides)
    core = {"0", "1"} if agreed <= {"0", "1"} else agreed
    if len(core) == 2 and sum(counts[name] for name in names - core) <= _STRAYS * counts.total():
        names = core

    odd = names - agreed if len(sides) > 1 else set()
    if len(names) > 2 >= len(agreed) and sum(counts[name] for name in odd) > _FEW:
        worst = max(odd, key=counts.__getitem__)
        raise InputError(
            f"{spelling[worst]!r} is only ever a {'prediction' if worst in sides[0] else 'label'}, "
            "so the classes are not plain. Set `defaults.classes` in a config. If predictions are "
            "scores, name the column under `fields.score` and set a `threshold`"
        )
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"the predictions and labels have {len(names):,} different values, such as "
            f"{min(names)!r}, and a model has at most {MAX_CLASSES:,} classes. If they are scores, "
            "name the column under `fields.score` and set a `threshold`"
        )
    if names == {"0", "1"}:
        return ["0", "1"]
    ordered = sorted(names, key=lambda name: (len(name) if name.isdigit() else 0, name))
    if len(names) == 2 and (pair := _negative_first(*ordered)):
        ordered = pair
    elif len(names) <= 2:
        shown = [spelling[name] for name in ordered] + ["OTHER"]
        raise InputError(
            f"the data has the classes {' and '.join(map(repr, shown[:-1]))}, but not which "
            f"is the positive. Put `defaults: {{classes: [{shown[0]}, {shown[1]}]}}` in the "
            "config, with the positive last"
        )
    return [spelling[name] for name in ordered]


def _negative_first(a: str, b: str) -> list[str] | None:
    for negative, positive in ((a, b), (b, a)):
        denials = {
            f"{no}{gap}{positive}" for no in ("not", "non", "no") for gap in ("", " ", "_", "-")
        }
        if negative in denials or (positive in _POSITIVE and negative in _NEGATIVE):
            return [negative, positive]
        if (negative, positive) == ("-1", "1"):
            return [negative, positive]
    return None
