"""The rules and the dashboard as text."""

import json
from typing import Any

import yaml

from monitor.outputs.alerting.dashboard import dashboard
from monitor.outputs.alerting.rules import grafana_rules, prometheus_rules
from monitor.outputs.alerting.site import Site


def text_of(kind: str, site: Site) -> str:
    if kind == "dashboard":
        return json.dumps(dashboard(site), indent=1) + "\n"
    rules = {"prometheus-rules": prometheus_rules, "grafana-rules": grafana_rules}[kind](site)
    text = yaml.dump(rules, Dumper=_Dumper, sort_keys=False, width=10_000)
    return f"# Written by `precision-monitor generate {kind}`.\n{text}"


class _Dumper(yaml.SafeDumper):
    """Writes an expression of several lines as those lines."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
