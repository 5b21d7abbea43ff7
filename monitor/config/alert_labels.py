"""The labels that a model's alerts carry."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

_OURS = {"model", "version", "incident", "severity", "alert", "alert_now", "summary", "description"}
_THEIRS = {"job", "instance", "namespace", "pod", "alertname", "alertstate", "le", "quantile"}


def _checked(labels: Any) -> Any:
    for name, value in labels.items() if isinstance(labels, dict) else ():
        if not re.fullmatch(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*", str(name)):
            raise ValueError(
                f"`{name}` is no label name; use letters, digits and _, "
                "and start with neither a digit nor __"
            )
        if name in _OURS | _THEIRS | {"grafana_folder"}:
            raise ValueError(f"`{name}` already has a meaning on alerts; choose another name")
        if not isinstance(value, str):
            # YAML has already read 1.10 as 1.1, so the text that was meant is lost.
            raise ValueError(f"the value of `{name}` must be text; put it in quotes")
    return labels


AlertLabels = Annotated[dict[str, str], BeforeValidator(_checked)]
