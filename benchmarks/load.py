"""A load generator light enough to share two cores with the server that it measures."""

import asyncio
import json
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Load:
    per_second: float
    median_s: float
    p99_s: float


def request(method: str, path: str, token: str, document: object = None, headers: str = "") -> bytes:
    body = b"" if document is None else json.dumps(document).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n{headers}"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def run_load(port: int, connections: Sequence[Iterable[bytes]], expected: bytes, each: int = 1) -> Load:
    """Send each connection's requests in turn. Every answer must hold `expected` just `each` times."""
    latencies: list[float] = []

    async def converse(requests: Iterable[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for one in requests:
            start = time.perf_counter()
            writer.write(one)
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: (\d+)", head)
            answer = head + await reader.readexactly(int(length[1]) if length else 0)
            latencies.append(time.perf_counter() - start)
            if answer.count(expected) != each:
                raise RuntimeError(f"unexpected answer: {answer[:600]!r}")
        writer.close()

    async def converse_all() -> None:
        async with asyncio.timeout(300):
            await asyncio.gather(*map(converse, connections))

    start = time.perf_counter()
    asyncio.run(converse_all())
    return Load(len(latencies) / (time.perf_counter() - start), *np.quantile(latencies, [0.5, 0.99]).tolist())
