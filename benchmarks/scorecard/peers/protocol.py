"""How every detector is watched and scored. Times are minutes; alarms are by run and minute."""

import numpy as np

PER_MINUTE = 333
REFERENCE = 24 * 60
"""The first day is the reference. The second is watched for false alarms."""
END = 2 * REFERENCE
CHANGE = 36 * 60
WATCHED = 180
"""How long a changed stream goes on. A change that is missed counts as this delay."""
FALSE_ALARMS_A_WEEK = 1
_SAME_ALARM = 60


def false_alarms_a_week(alarms):
    """An alarm within an hour of the last one is the same alarm."""
    run, minute = np.nonzero(alarms[:, REFERENCE:END])
    new = np.diff(run * END + minute, prepend=-END) > _SAME_ALARM
    return 7 * new.sum() / len(alarms)


def delays(alarms):
    after = alarms[:, CHANGE:]
    return np.where(after.any(1), after.argmax(1) + 1, WATCHED)


def share_alarmed(alarms):
    return alarms[:, CHANGE:].any(1).mean()


def calibrate(alarms_at, loosest, strictest, rate, halvings=10):
    """The most sensitive knob that keeps within the rate."""
    for _ in range(halvings):
        knob = (loosest * strictest) ** 0.5
        alarms = alarms_at(knob)
        # One endless alarm is not a low rate.
        if false_alarms_a_week(alarms) > rate or alarms[:, REFERENCE:].mean() > 0.01:
            loosest = knob
        else:
            strictest = knob
    return strictest
