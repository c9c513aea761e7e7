"""/healthz and /metrics of a running gateway."""

import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from socketserver import TCPServer

import orjson
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from app.errors import Invalid
from app.gateway import metrics
from app.gateway.addresses import parse_address
from app.gateway.components import Component, Link
from app.gateway.modbus.link import ModbusLink
from app.gateway.spool import Spool


class Health(Collector):
    def __init__(self, parts: Sequence[Component], spool: Spool) -> None:
        self._parts, self._spool = parts, spool
        self._links = [part for part in parts if isinstance(part, Link)]

    def troubles(self) -> dict[str, str | None]:
        aside = self._spool.counts().get("aside")
        in_spool = self._spool.trouble or (f"{aside:,} set aside, which may hide a trip" if aside else None)
        return {part.name: part.trouble for part in self._parts} | {"spool": in_spool}

    def page(self, path: str) -> tuple[int, str, bytes]:
        if path == "/metrics":
            return 200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(metrics.REGISTRY) + generate_latest(self)
        if path != "/healthz":
            return 404, "text/plain", b"There are /healthz and /metrics.\n"
        counts, troubles = self._spool.counts(), self.troubles()
        document = {
            "status": "trouble" if any(troubles.values()) else "ok",
            "parts": {name: cause or "ok" for name, cause in troubles.items()},
            "devices_in_trouble": sum(len(link.device_troubles) for link in self._links),
            "troubles": dict(
                islice((each for link in self._links for each in link.device_troubles.copy().items()), 200)
            ),
            "entries": counts,
        }
        return 503 if any(troubles.values()) else 200, "application/json", orjson.dumps(document)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = self._spool.counts()
        rounds = {link.name: link.round_s for link in self._links if isinstance(link, ModbusLink)}
        in_trouble = {link.name: len(link.device_troubles) for link in self._links}
        for name, meaning, label, values in (
            ("up", "1 while a part works.", "part", {name: not cause for name, cause in self.troubles().items()}),
            ("entries", "In the spool.", "state", counts),
            ("devices_in_trouble", "Not answering, or with a value that is refused.", "link", in_trouble),
            ("round_seconds", "The last round of polls.", "link", rounds),
        ):
            family = GaugeMetricFamily(f"surgewatch_gateway_{name}", meaning, labels=[label])
            for key, value in values.items():
                family.add_metric([key], value)
            yield family


def serve(listen: str, page: Callable[[str], tuple[int, str, bytes]]) -> None:
    _, host, port = parse_address(f"http://{listen}", {"http": 0}, "")

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            status, media_type, body = page(self.path.partition("?")[0])
            self.send_response(status)
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        server_bind = TCPServer.server_bind  # the usual one asks DNS for its own name

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise Invalid(f"cannot listen on {listen}: {error.strerror}", "gateway.listen") from error
    threading.Thread(target=server.serve_forever, name="health", daemon=True).start()
