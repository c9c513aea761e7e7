"""Put the gateway together, and run it until it is told to stop."""

import signal
import time

from app.errors import Unavailable
from app.gateway import health
from app.gateway.components import Component, Link
from app.gateway.modbus.dial_in import listeners_for
from app.gateway.modbus.link import ModbusLink
from app.gateway.mqtt.link import MqttLink
from app.gateway.reporter import Reporter
from app.gateway.sender import Sender
from app.gateway.service import Service
from app.gateway.settings import GatewaySettings
from app.gateway.spool import Spool

_GRACE_S = 3  # nothing is lost by not waiting


def run(settings: GatewaySettings, token: str) -> None:
    spool = Spool(settings.service.spool, settings.service.most_spool_mb)
    spool.claim()
    brokers = [MqttLink(tables, spool, min(60, settings.gateway.quiet_after_s)) for tables in settings.brokers]
    listeners = listeners_for(settings.modbus)
    links: list[Link] = [*brokers, *(ModbusLink(bus, settings.profiles, spool, listeners) for bus in settings.modbus)]
    service = Service(settings.service, token)
    sender = Sender(service, spool, {link.name: link.arrivals for link in brokers})
    parts: list[Component] = [
        *listeners.values(),
        *links,
        sender,
        Reporter(settings.gateway, service, spool, links, sender),
    ]
    if settings.gateway.listen:
        health.serve(settings.gateway.listen, health.Health(parts, spool).page)
    signals: list[int] = []
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda number, _: signals.append(number))
    for part in parts:
        part.start()
    while not signals:
        time.sleep(0.1)
        if dead := next((part for part in parts if part.has_died), None):
            raise Unavailable(f"the thread of {dead.name} has ended, so the gateway stops, to be started again")
    for part in parts:
        part.stopping.set()
    deadline = time.monotonic() + _GRACE_S
    for part in parts:
        part.join(deadline - time.monotonic())
