"""One spelling for each label."""

import re

_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_WHOLE = re.compile(r"([+-]?\d{1,18})(?:\.0*)?")


def canonical(label: object) -> str:
    """The spelling by which labels are compared; empty for no label.

    >>> {canonical(x) for x in (1, 1.0, "1", "1.0", True, "True", " YES ")}
    {'1'}
    >>> canonical(" Fraud"), canonical(None)
    ('fraud', '')
    """
    text = "" if label is None else str(label).strip().casefold()
    if whole := _WHOLE.fullmatch(text):
        return str(int(whole[1]))
    return _TRUTH.get(text, text)
