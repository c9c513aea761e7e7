"""Prometheus metrics. Counters and histograms only: they add up rightly over workers, dead ones included."""

import os

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

REQUESTS = Counter("surgewatch_requests", "Answers given.", ["method", "route", "status"])
DURATION = Histogram(
    "surgewatch_request_duration_seconds",
    "Time to answer.",
    ["route"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)
READINGS = Counter("surgewatch_readings", "Readings posted, by what became of them.", ["result"])
DIAGNOSES = Counter("surgewatch_diagnoses", "Captures diagnosed.", ["outcome"])
STALE_FORECASTS = Counter("surgewatch_stale_forecasts", "Readings answered while a model failed or a long replay ran.")


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    return generate_latest(registry)
