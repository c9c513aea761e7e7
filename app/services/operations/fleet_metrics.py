"""Gauges of the fleet and the outbox. They come from the database, so every worker gives the same."""

from collections import Counter
from itertools import product
from typing import get_args

from prometheus_client.core import GaugeMetricFamily

from app.findings import STATUSES
from app.schemas.base import Kind
from app.services.alerts.rules import acknowledgement
from app.services.alerts.silence import silent_condition
from app.services.background.runner import job_health
from app.services.context import Context
from app.services.notify.outbox import SEVERITIES
from app.storage import alerts, deliveries, devices, subscriptions, webhooks
from app.times import SECOND, now


def fleet_gauges(context: Context) -> list[GaugeMetricFamily]:
    with context.database.read() as connection:
        counts = devices.count_by(connection, devices.IN_FLEET, "kind", "status")
        silent = devices.count(connection, silent_condition(context))
        standing = [each.alert for each in alerts.all_open(connection, now(), only_failed=False)]
        oldest = deliveries.oldest_waiting(connection)
        failing = sum(each.problem is not None for each in subscriptions.every(connection))
        failing += sum(each.disabled_at is not None for each in webhooks.every(connection))
    by_status = GaugeMetricFamily("surgewatch_devices", "In service.", labels=["kind", "status"])
    for labels in product(get_args(Kind), STATUSES):
        by_status.add_metric(labels, counts.get(labels, 0))
    handled = Counter((each.standing.severity, "true" if acknowledgement(each) else "false") for each in standing)
    by_severity = GaugeMetricFamily("surgewatch_open_alerts", "Not shelved.", labels=["severity", "acknowledged"])
    for pair in product(SEVERITIES, ("true", "false")):
        by_severity.add_metric(pair, handled[pair])
    waited_s = (now() - oldest) / SECOND if oldest else 0
    stuck = GaugeMetricFamily("surgewatch_job_stuck", "1 if it has not succeeded for too long.", labels=["name"])
    for name, is_stuck in job_health(context).items():
        stuck.add_metric([name], is_stuck)
    return [
        stuck,
        by_status,
        by_severity,
        GaugeMetricFamily("surgewatch_silent_devices", "Not heard for longer than allowed.", silent),
        GaugeMetricFamily("surgewatch_oldest_delivery_seconds", "How long the oldest news has waited.", waited_s),
        GaugeMetricFamily(
            "surgewatch_failing_receivers", "Subscriptions that fail, and webhooks that are gone.", failing
        ),
    ]
