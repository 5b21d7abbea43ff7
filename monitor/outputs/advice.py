"""Threshold advice in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from monitor.advice.goals import Goal

_CURVE_ROWS = 20


def advice_lines(goal: Goal, advice: dict[str, Any]) -> Iterator[str]:
    if "threshold" in advice:
        yield _headline(goal, advice)
        averaging = f", {advice['averaging']}-averaged" if advice["averaging"] else ""
        current = advice.get("current")
        for name in ("precision", "recall"):
            bounds = "{value:.3f} ({lower:.3f} to {upper:.3f})"
            shown = bounds.format(**advice[name]) if advice[name] else "unknown"
            was = f", in place of {current[name]:.3f}" if current and current[name] else ""
            yield f"  {name:<11}{shown}{averaging}{was}"
        was = f", in place of {_flags(current)}" if current else ""
        yield f"  flags      {_flags(advice)}{was}"
        if current and current["threshold"] is not None:
            yield f"  threshold  {advice['threshold']:g}, in place of {current['threshold']:g}"
        if current and current.get("serving"):
            yield f"             {current['serving']}"
        if advice["prevalence"]:
            yield f"  prevalence {advice['prevalence']:.3g}"
        if "cost_per_prediction" in advice:
            yield f"  cost       {advice['cost_per_prediction']:.4g} a prediction"
        which = "cases" if goal.capacity else "held-out cases"
        yield f"Measured on {advice['flags']:,} flags among {advice['cases']:,} {which}."
    if "curve" in advice:
        yield from _curve(advice)


def _flags(of: dict[str, Any]) -> str:
    daily = f", {of['flags_per_day']:,.0f} a day" if of["flags_per_day"] else ""
    return f"{100 * of['flag_rate']:.3g}% of predictions{daily}"


def _headline(goal: Goal, advice: dict[str, Any]) -> str:
    at, met = advice["threshold"], advice["met"]
    floors = {name: advice.get(f"target_{name}") for name in ("precision", "recall")}
    wanted = " and ".join(f"{name} {floor:g}" for name, floor in floors.items() if floor)
    if advice.get("floors_conflict"):
        return f"No threshold surely reaches both {wanted}. The lowest for the precision: {at}."
    if wanted and not met:
        return f"No threshold surely reaches {wanted}. The best there is: {at}."
    if wanted:
        sure = all(advice[name]["lower"] >= floor for name, floor in floors.items() if floor)
        which = "lowest" if floors["precision"] else "highest"
        doubt = "" if sure else ", though the bounds leave room for less"
        return f"Threshold {at} is the {which} that should reach {wanted}{doubt}."
    if goal.capacity:
        if met:
            return f"Threshold {at} fits {goal.capacity:,g} reviews a day."
        return f"No threshold fits {goal.capacity:,g} reviews a day. The highest score is {at}."
    cheapest = f"Threshold {at} is the cheapest"
    return f"{cheapest}." if met else f"{cheapest}, but flagging nothing is cheaper still."


def _curve(advice: dict[str, Any]) -> Iterator[str]:
    curve = advice["curve"]
    then, today = (
        f"at {advice[key]:.3g}" if advice[key] else advice["averaging"]
        for key in ("baseline_prevalence", "prevalence")
    )
    yield f" threshold  recall{'precision ' + then:>23}{'precision ' + today:>23}  flagged"
    levels = np.linspace(0, curve["recall"][-1], _CURVE_ROWS + 1)[1:]
    for row in np.unique(np.searchsorted(curve["recall"], levels)):
        at, recall, before, _, precision, rate = (column[row] for column in curve.values())
        yield f"{at:>10.5g}{recall:>8.3f}{before:>23.3f}{precision:>23.3f}{rate:>9.2%}"
