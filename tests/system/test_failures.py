"""Crashes, outages and overload, on real server processes."""

import itertools
import json
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
import sqlalchemy as sa

from app.storage import devices
from benchmarks.rig import SURGEWATCH, Server, administer_postgres
from tests.support import Api, command, decline, eventually

NAMES = [f"d{k}" for k in range(8)]
READING = {"surge_count": 5, "alpha": 50}


@contextmanager
def flood(server, token):
    """Eight terminals post until the server goes away. Yields what it acknowledged."""
    acknowledged, stop = set(), threading.Event()

    def terminal(name):
        client = server.client(token)
        Api(client).device(name)
        for count in itertools.takewhile(lambda _: not stop.is_set(), range(20_000)):
            try:
                assert (
                    client.post(
                        f"/v1/devices/{name}/measurements", json={"surge_count": count, "alpha": 50}
                    ).status_code
                    == 201
                )
            except httpx.TransportError:
                return
            acknowledged.add((name, count))

    with ThreadPoolExecutor(len(NAMES)) as pool:
        terminals = pool.map(terminal, NAMES)
        try:
            eventually(lambda: len(acknowledged) > 200)
            yield acknowledged
        finally:
            stop.set()
        list(terminals)


def stored(server, token):
    lines = server.client(token).get("/v1/exports/history.csv").text.replace('"', "").splitlines()[1:]
    rows = [(line.split(",")[0], int(line.split(",")[2])) for line in lines]
    assert len(rows) == len(set(rows))
    return set(rows)


def test_kill_9_loses_no_acknowledged_reading(start, token):
    with start() as server, flood(server, token) as acknowledged:
        server.kill()
    with start() as server:
        assert acknowledged <= stored(server, token)


def test_sigterm_finishes_what_is_in_flight(start, token):
    with start() as server:
        Api(server.client(token)).device("a")
        body = json.dumps(READING).encode()
        head = f"POST /v1/devices/a/measurements HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}\r\n"
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as link:
            link.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in link.recv(4096)
            server.process.terminate()
            eventually(lambda: "Shutting down" in server.log.read_text())
            link.sendall(body)
            assert b" 201 " in link.recv(4096)


@pytest.mark.only("sqlite")
def test_a_backup_under_load_restores(start, token, url, tmp_path):
    with start() as server, flood(server, token) as acknowledged:
        before = acknowledged.copy()
        assert command("backup", tmp_path / "copy.db", url=url).returncode == 0
    assert "overwrites nothing" in command("backup", tmp_path / "copy.db", url=url).stderr
    with Server(f"sqlite:///{tmp_path}/copy.db", tmp_path / "restored.log") as restored:
        assert before <= stored(restored, token)
        assert Api(restored.client(token)).feed("d0", [{"surge_count": 30_000, "alpha": 10}])["status"] == "failed"


@contextmanager
def outage(server, url):
    """SQLite's files cannot grow, as on a full disk; PostgreSQL drops its connections and takes no new ones."""
    if url.startswith("sqlite"):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        yield
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    else:
        name = sa.make_url(url).database
        administer_postgres(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        administer_postgres(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
        yield
        administer_postgres(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_an_outage_gives_503_and_the_service_recovers(start, token, url):
    with start(background_interval_s=0.1) as server:
        client = server.client(token)
        Api(client).device("a")
        with outage(server, url):
            response = client.post("/v1/devices/a/measurements", json=READING)
            assert (response.status_code, response.headers["retry-after"]) == (503, "5")
            assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200, 503, 200]
        assert client.post("/v1/devices/a/measurements", json=READING).status_code == 201
        eventually(lambda: client.get("/readyz").status_code == 200)


def test_overload_is_shed_and_nothing_shed_is_stored(start, token, context):
    with start(queue_readings=4, database_timeout_s=60) as server, ThreadPoolExecutor(12) as pool:
        client = server.client(token)
        Api(client).device("a")
        with context.database.write() as connection:
            devices.lock(connection, ["a"])  # holds up the writer
            posts = [pool.submit(client.post, "/v1/devices/a/measurements", json=each) for each in decline(12)]
            eventually(lambda: sum(post.done() for post in posts) == 8)
        assert sorted(post.result().status_code for post in posts) == [201] * 4 + [503] * 8
        assert len(stored(server, token)) == 4


def test_two_replicas_with_two_workers_store_and_alert_once(start, token):
    workers = (SURGEWATCH, "serve", "--workers", "2")
    with start(*workers) as first, start(*workers) as second:
        api = Api(first.client(token))
        for name in NAMES:
            api.device(name)

        def send(turn):
            names = NAMES[:: 1 if turn % 4 < 2 else -1]  # opposite orders would deadlock without ordered locks
            items = [{"device_id": name, **each} for each in decline(64)[turn // 4 :: 16] for name in names]
            with (first, second)[turn % 2].client(token) as client:
                return [each["status"] for each in Api(client).post("measurements", {"items": items})["results"]]

        statuses = [status for some in ThreadPoolExecutor(8).map(send, range(64)) for status in some]
        assert (statuses.count(201), statuses.count(200)) == (8 * 64, 3 * 8 * 64)
        assert sorted(each["device_id"] for each in api.alerts(state="all")) == NAMES
        assert {each["forecast"]["alpha"] for each in api.get("devices")["items"]} == {decline(64)[-1]["alpha"]}
        counted = 0
        for server in (first, second):
            text = server.client(token).get("/metrics").text
            assert "d0" not in text
            counted += sum(
                float(line.split()[1]) for line in text.splitlines() if line.startswith("surgewatch_readings_total")
            )
        assert counted == len(statuses)
