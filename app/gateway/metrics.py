"""The gateway's counters."""

from prometheus_client import CollectorRegistry, Counter

REGISTRY = CollectorRegistry()
MESSAGES = Counter(
    "surgewatch_gateway_messages", "MQTT messages, by what became of them.", ["result"], registry=REGISTRY
)
ANSWERS = Counter("surgewatch_gateway_answers", "The service's answers for entries.", ["status"], registry=REGISTRY)
SET_ASIDE = Counter("surgewatch_gateway_set_aside", "Entries set aside.", registry=REGISTRY)
SESSIONS_LOST = Counter("surgewatch_gateway_sessions_lost", "Sessions that a broker had forgotten.", registry=REGISTRY)
