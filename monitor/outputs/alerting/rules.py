"""The alerts in the two shapes that load them."""

from typing import Any

from monitor.outputs.alerting.alerts import Alert, alerts
from monitor.outputs.alerting.site import Site


def prometheus_rules(site: Site) -> dict[str, Any]:
    rules = [
        {
            "alert": alert.name,
            "expr": alert.expr,
            "for": f"{alert.pending}m",
            "keep_firing_for": f"{alert.hold}m",
            "labels": alert.labels,
            "annotations": alert.annotations,
        }
        for alert in alerts(site)
    ]
    return {"groups": [{"name": "precision-monitor", "rules": rules}]}


def grafana_rules(site: Site) -> dict[str, Any]:
    rules = [_grafana_rule(alert, site) for alert in alerts(site)]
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
        "for": f"{alert.pending}m",
        # The first holds an alert when the query returns nothing, and the second when it still
        # returns other series. Left out, that is two evaluations.
        "keepFiringFor": f"{alert.hold}m",
        "missing_series_evals_to_resolve": alert.hold,
        "labels": alert.labels,
        "annotations": {
            name: text.replace("$value", "$values.A.Value")
            for name, text in alert.annotations.items()
        },
    }
