"""What lies between the service and PostgreSQL: a pooler, and connections that freeze."""

import os
import select
import shutil
import socket
import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlalchemy as sa

from app.services.access import tokens
from app.services.operations import database
from app.settings import Settings
from benchmarks.rig import Server, free_port
from tests.support import Api, command, decline, eventually, require

pytestmark = pytest.mark.only("postgresql")
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


def through(port, url):
    return sa.make_url(url).set(host="127.0.0.1", port=port).render_as_string(hide_password=False)


@pytest.fixture
def pooled_url(empty_url, tmp_path):
    """Through PgBouncer, which lends three connections out by the transaction."""
    require(PGBOUNCER, "pgbouncer")
    behind, port = sa.make_url(empty_url), free_port()
    password = f"password={behind.password}" * bool(behind.password)
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={behind.host} port={behind.port or 5432} user={behind.username} {password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    not_as_root = ["--user", "nobody"] * (os.geteuid() == 0)
    with subprocess.Popen([PGBOUNCER, "--quiet", *not_as_root, tmp_path / "pgbouncer.ini"]) as pooler:

        def listens():
            with socket.socket() as link:
                return link.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(listens, 20)
            yield through(port, empty_url)
        finally:
            pooler.kill()


def test_everything_works_through_transaction_pooling(pooled_url, tmp_path):
    assert command("migrate", url=pooled_url).returncode == 0
    context = database.open_current(Settings(database_url=pooled_url))
    token = tokens.create_token(context, "admin")
    with Server(pooled_url, tmp_path / "log", environment={"SURGEWATCH_BACKGROUND_INTERVAL_S": "0.2"}) as server:

        def life_of(name):
            api = Api(server.client(token))
            api.device(name)
            for reading in decline(12, life=11):  # often enough for the driver to prepare its statements
                api.post(f"devices/{name}/measurements", reading)
                assert api.history(name)[-1]["surge_count"] == reading["surge_count"]
            return api.get(f"devices/{name}/forecast")["status"]

        assert set(ThreadPoolExecutor(6).map(life_of, "abcdef")) == {"failed"}
        api = Api(server.client(token))
        assert api.upload("device_id,surge_count,alpha\ng,0,50\n").is_success
        assert len(api.http.get("/v1/exports/history.csv").text.splitlines()) == 1 + 6 * 12 + 1
        assert api.http.get("/readyz").json() == {"status": "ready"}
    assert '"level":"error"' not in server.log.read_text() and "postponed" not in server.log.read_text()
    for _ in range(3):  # nothing that was set stays on the pooler's connections
        with context.database.read() as connection:
            assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "0"
    context.database.close()


@pytest.fixture
def proxy(url):
    """Passes bytes on. Once `freezes` is raised, the connections that are open stay open and say nothing."""
    behind = sa.make_url(url)

    class Link(socketserver.BaseRequestHandler):
        def handle(self):
            freezes = server.freezes
            with suppress(OSError), socket.create_connection((behind.host, behind.port or 5432)) as postgres:
                other = {self.request: postgres, postgres: self.request}
                while True:
                    ready = select.select(list(other), [], [])[0][0]
                    if not (data := ready.recv(65536)):
                        return
                    if freezes == server.freezes and not server.is_frozen_whole:
                        other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Link) as server:
        server.daemon_threads, server.freezes, server.is_frozen_whole = True, 0, False
        server.url = through(server.server_address[1], url)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_frozen_connections_are_dropped_and_readiness_is_true(proxy, token, tmp_path):
    with Server(proxy.url, tmp_path / "log", environment={"SURGEWATCH_DATABASE_TIMEOUT_S": "1"}) as server:
        client = server.client(token)
        Api(client).device("a")
        reads = ["/v1/devices", "/v1/devices/a/measurements", "/v1/alerts", "/", "/v1/exports/history.csv", "/readyz"]

        def statuses(count):
            post = pool.submit(client.post, "/v1/devices/a/measurements", json={"surge_count": count, "alpha": 50})
            return {each.status_code for each in (*pool.map(client.get, reads), post.result())}

        with ThreadPoolExecutor(8) as pool:
            assert statuses(0) == {200, 201}
            proxy.freezes += 1
            assert statuses(1) <= {200, 201, 503}
            eventually(lambda: statuses(2) == {200})
            proxy.is_frozen_whole = True
            assert statuses(3) == {503} and client.get("/healthz").status_code == 200
            proxy.is_frozen_whole = False
            eventually(lambda: statuses(3) == {200})


def test_a_connection_that_freezes_in_a_transaction_is_dropped_with_its_locks(proxy, context):
    frozen = database.open_current(Settings(database_url=proxy.url, database_timeout_s=1)).database
    with pytest.raises(Exception, match="not available") as failure, frozen.write() as connection:
        connection.exec_driver_sql("LOCK TABLE devices")
        proxy.freezes += 1
        connection.exec_driver_sql("SELECT 1")
    assert "the connection was dropped" in failure.value.cause
    with frozen.write() as connection:
        connection.exec_driver_sql("LOCK TABLE devices")
    frozen.close()
