"""What a server's memory and an uninvolved terminal go through while something else is done. Linux only."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from benchmarks.rig import Server

BYSTANDER = "bystander"
_counts = count()


@dataclass
class Watched:
    seconds: float = 0
    worker_mb: float = 0
    helpers_mb: float = 0
    waits_s: list[float] = field(default_factory=list)
    refused: int = 0

    @property
    def memory(self) -> str:
        return f"{self.worker_mb:.0f} + {self.helpers_mb:.0f} MB"


def _resident_mb(process: str | int) -> float:
    with suppress(OSError):
        return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4096 / 1e6
    return 0


@contextmanager
def watching(server: Server, token: str) -> Iterator[Watched]:
    """The device BYSTANDER posts all the while. Memory is the worker's peak, and that of its helpers together."""
    seen, is_over, worker = Watched(), threading.Event(), server.process.pid

    def weigh() -> None:
        while not is_over.wait(0.05):
            with suppress(OSError):
                lists = (each.read_text() for each in Path(f"/proc/{worker}/task").glob("*/children"))
                seen.helpers_mb = max(seen.helpers_mb, sum(map(_resident_mb, " ".join(lists).split())))
            seen.worker_mb = max(seen.worker_mb, _resident_mb(worker))

    def post() -> None:
        link, headers = HTTPConnection("127.0.0.1", server.port, timeout=60), {"Authorization": f"Bearer {token}"}
        while not is_over.wait(0.02):
            start, body = time.perf_counter(), json.dumps({"surge_count": next(_counts), "alpha": 50})
            link.request("POST", f"/v1/devices/{BYSTANDER}/measurements", body, headers)
            with link.getresponse() as answer:
                answer.read()
            seen.waits_s.append(time.perf_counter() - start)
            seen.refused += answer.status != 201

    threads, start = [threading.Thread(target=each) for each in (weigh, post)], time.perf_counter()
    for thread in threads:
        thread.start()
    try:
        yield seen
        seen.seconds = time.perf_counter() - start
        time.sleep(0.1)  # so that the briefest work has a sample
    finally:
        is_over.set()
        for thread in threads:
            thread.join()
