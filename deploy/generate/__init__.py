"""The source of the Prometheus rules, the Grafana rules and the dashboard."""

import json
from typing import Any

import yaml

from deploy.generate.dashboard import dashboard
from deploy.generate.rules import Site, grafana_rules, prometheus_rules


def files(site: Site) -> dict[str, str]:
    """The text of each generated file, by its path under deploy/."""
    return {
        "prometheus/rules.yml": _yaml(prometheus_rules(site)),
        "grafana/provisioning/alerting/rules.yml": _yaml(grafana_rules(site)),
        "grafana/dashboards/precision-monitor.json": json.dumps(dashboard(site), indent=1) + "\n",
    }


class _Dumper(yaml.SafeDumper):
    """Writes an expression of several lines as those lines."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _yaml(document: object) -> str:
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=10_000)
    return (
        "# Written by `python -m deploy.generate`. Edit deploy/generate/, not this file.\n" + text
    )
