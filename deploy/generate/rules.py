"""The alerts in the two shapes that load them."""

from dataclasses import dataclass
from typing import Any

from deploy.generate.alerts import HOLD, Alert, alerts


@dataclass(frozen=True)
class Site:
    """What differs from one installation to the next. The Helm chart replaces these defaults."""

    job: str = "precision-monitor"
    page_url: str = "http://localhost:9733"
    runbook_url: str = "docs/runbook.md"
    datasource_uid: str = "prometheus"


def prometheus_rules(site: Site) -> dict[str, Any]:
    rules = [
        {
            "alert": alert.name,
            "expr": alert.expr,
            "for": alert.pending,
            "keep_firing_for": HOLD,
            "labels": {"severity": alert.severity},
            "annotations": {"summary": alert.summary, "description": alert.details + alert.advice}
            | _links(alert, site),
        }
        for alert in alerts(site.job)
    ]
    return {"groups": [{"name": "precision-monitor", "rules": rules}]}


def grafana_rules(site: Site) -> dict[str, Any]:
    rules = [_grafana_rule(alert, site) for alert in alerts(site.job)]
    group = {"orgId": 1, "name": site.job, "folder": "Precision monitor", "interval": "1m"}
    return {"apiVersion": 1, "groups": [group | {"rules": rules}]}


def _grafana_rule(alert: Alert, site: Site) -> dict[str, Any]:
    def step(ref: str, kind: str, uid: str, **model: Any) -> dict[str, Any]:
        return {
            "refId": ref,
            "datasourceUid": uid,
            "relativeTimeRange": {"from": 600, "to": 0},
            "model": {"refId": ref, "datasource": {"type": kind, "uid": uid}, **model},
        }

    summary = alert.summary.replace("$value", "$values.A.Value")
    return {
        "uid": alert.name,
        "title": alert.name,
        "condition": "B",
        "data": [
            step("A", "prometheus", site.datasource_uid, expr=alert.expr, instant=True),
            # As in Prometheus, any series is an alert, even one whose value is 0.
            step("B", "__expr__", "__expr__", type="math", expression="is_number($A)"),
        ],
        "noDataState": "OK",
        "execErrState": "Error",
        "for": alert.pending,
        "keepFiringFor": HOLD,
        "labels": {"severity": alert.severity},
        "annotations": {"summary": summary, "description": alert.advice} | _links(alert, site),
    }


def _links(alert: Alert, site: Site) -> dict[str, str]:
    path = "/model?name={{ urlquery $labels.model }}" if alert.about_a_model else "/"
    return {
        "page_url": site.page_url.rstrip("/") + path,
        "runbook_url": f"{site.runbook_url}#{alert.name.lower()}",
    }
