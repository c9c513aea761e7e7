"""The gateway as a process, between a real Mosquitto and a real service."""

import json
import re
import resource
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from app.gateway import settings
from app.gateway.components import Component
from app.gateway.entries import reading_entry
from app.gateway.health import Health
from app.gateway.sender import Sender
from app.gateway.service import Service
from app.gateway.spool import Spool
from app.services.access import tokens
from app.services.operations import database
from app.settings import Settings
from benchmarks.rig import Server, free_port
from benchmarks.station import MOSQUITTO, Broker, Gateway
from tests.support import ROOT, Api, ago, command, eventually, require, waveform
from training.units import SimulatedBus
from training.varistor.impulses import simulate_impulse


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    url = f"sqlite:///{folder}/service.db"
    with closing((context := database.open_current(Settings(database_url=url))).database):
        token = tokens.create_token(context, "admin")
    with Server(url, folder / "log", environment={"SURGEWATCH_BACKGROUND_INTERVAL_S": "0.2"}) as server:
        yield server.address, Api(server.client(token))


@pytest.fixture
def api(service):
    return service[1]


@pytest.fixture
def line(api):
    """The prefix of this test's devices."""
    return f"line{time.monotonic_ns()}"


@pytest.fixture
def gateway(service, api, line, tmp_path):
    token = api.post("tokens", {"role": "terminal", "devices": line})["token"]
    return lambda links, url=service[0], **own: Gateway(tmp_path, url, token, links, **{"report_every_s": 0.2} | own)


@pytest.fixture
def broker(tmp_path):
    require(MOSQUITTO, "Mosquitto")
    with Broker(tmp_path) as broker:
        yield broker


def table(url, line, more=""):
    return f'[[mqtt]]\nurl = "{url}"\ntopic = "spd/{{device_id}}"\ndevice_prefix = "{line}."\n{more}\n'


def counts(api, device):
    return [each["surge_count"] for each in sorted(api.history(device), key=lambda each: each["id"])]


def alerts(api, line):
    return sorted(
        (each["device_id"].removeprefix(line), each["cause"])
        for each in api.alerts()
        if each["device_id"].startswith(line)
    )


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_nothing_is_lost_or_doubled_by_kills_a_restarted_broker_and_an_absent_service(
    api, line, gateway, broker, version
):
    api.device(f"{line}.a")
    links = table(broker.url, line, f'version = "{version}"')

    def publish(start, stop):
        broker.publish(
            ("spd/a", {"surge_count": count, "peak_current_ka": 1 + count % 5}) for count in range(start, stop)
        )

    with gateway(links, f"http://127.0.0.1:{free_port()}") as away:
        away.wait_until_connected(broker.url)
        publish(0, 100)
        eventually(lambda: away.health()["entries"]["queued"] == 100)
        assert away.get("/healthz").status_code == 503
    publish(100, 1400)  # more than Mosquitto keeps by default
    broker.stop()
    broker.start()
    with gateway(links) as running:
        for start in (1400, 1600):
            running.wait_until_connected(broker.url)
            publish(start, start + 200)
            running.kill()
            running.start()
        running.wait_until_connected(broker.url)
        broker.stop()
        eventually(lambda: "no connection" in running.health()["parts"][broker.url])
        broker.start()
        publish(1800, 1801)
        eventually(lambda: running.health()["status"] == "ok")
        exported = eventually(
            lambda: (
                (text := api.http.get(f"/v1/exports/history.csv?device_id={line}.a").text).count("\n") >= 1802 and text
            )
        )
    header, *rows = (row.split(",") for row in exported.splitlines())
    assert [int(row[header.index("surge_count")]) for row in rows] == list(range(1801))


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_on_a_full_disk_messages_wait_at_the_broker(api, line, gateway, broker):
    api.device(f"{line}.a")
    with gateway(table(broker.url, line)) as running:
        running.wait_until_connected(broker.url)
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        broker.publish(("spd/a", {"surge_count": count}) for count in range(30))
        eventually(lambda: "cannot be written" in running.health()["parts"]["spool"])
        running.kill()
        running.start()
        eventually(lambda: counts(api, f"{line}.a") == list(range(30)))
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        broker.publish(("spd/a", {"surge_count": count}) for count in range(30, 300))
        eventually(lambda: "cannot be written" in running.health()["parts"]["spool"])
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: counts(api, f"{line}.a") == list(range(300)) and running.health()["status"] == "ok")
        libraries = Path(f"/proc/{running.process.pid}/maps").read_text()
        assert "pydantic_core" in libraries and not any(
            name in libraries for name in ("onnxruntime", "sqlalchemy", "numpy")
        )


def test_what_is_unknown_unreadable_or_undated_reaches_a_person_and_is_sent_again(api, line, gateway, broker):
    for name in ("a", "old"):
        api.device(f"{line}.{name}")
    broker.publish([("spd/old", {"surge_count": 4, "disconnected": True})], retain=True)
    with gateway(table(broker.url, line)) as running:
        running.wait_until_connected(broker.url)
        junk = [("spd/a", b"\xff junk %d" % number) for number in range(25)]
        new = [("spd/new", {"surge_count": count}) for count in range(3)]
        broker.publish([*junk, *new, ("spd/inv", waveform("T1")), ("spd/a", {"n": 1}), ("spd/a", {"surge_count": 2})])
        eventually(
            lambda: (
                counts(api, f"{line}.a") == [2] and alerts(api, line) == [(".@north", "link"), (".old", "kept_back")]
            )
        )
        assert running.get("/healthz").status_code == 503
        assert api.history(f"{line}.old") == []
        eventually(lambda: f"{line}.inv" in api.http.get("/gateways").text)
        assert "n: unknown field" in eventually(
            lambda: "Set aside: 27" in (text := api.http.get("/gateways").text) and text
        )
        api.post("unknown-devices/adopt", {"ids": [f"{line}.new", f"{line}.inv"]})
        eventually(
            lambda: counts(api, f"{line}.new") == [0, 1, 2] and api.get(f"devices/{line}.inv")["status"] == "failed"
        )
    listed = json.loads(command("gateway", "aside", running.file, "--json").stdout)
    (misread,) = (each for each in listed if each["content"] == '{"n":1}')
    with gateway(table(broker.url, line, 'fields = { surge_count = "n", disconnected = "disconnected" }')) as mended:
        assert command("gateway", "resend", mended.file, misread["id"]).returncode == 0
        eventually(lambda: counts(api, f"{line}.a") == [2, 1])
        assert api.history(f"{line}.a")[0]["measured_at"] == misread["received_at"]
        broker.publish([("spd/typo", {"n": 1, "disconnected": True})])
        eventually(lambda: (".@north", "kept_back") in alerts(api, line))
        api.post(f"gateways/{line}.@north/discard", {"last": 1000, "held_for": f"{line}.typo"})
        eventually(lambda: alerts(api, line) == [(".inv", "fault")] and mended.health()["entries"]["aside"] == 0)


def test_tls_and_a_password(api, line, gateway, tmp_path, certificate):
    require(MOSQUITTO, "Mosquitto")
    (certificate, key), passwords, port = certificate, tmp_path / "passwords", free_port()
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "me", "hunter2"], check=True)
    publisher, url = Client(CallbackAPIVersion.VERSION2), f"mqtts://127.0.0.1:{port}"
    publisher.username_pw_set("me", "hunter2")
    api.device(f"{line}.a")
    with Broker(
        tmp_path, f"password_file {passwords}\nlistener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}"
    ) as broker:
        broker.publish([("spd/a", {"surge_count": 1, "measured_at": ago(1)})], retain=True, client=publisher)
        trusting = 'username = "me"\nca_file = "cert.pem"\npassword = '
        for more, told in [
            ("", "certificate verify failed"),
            (trusting + '"wrong"', "Not authorized"),
            (trusting + '"hunter2"', f"{line}.a: surge_count 1"),
        ]:
            assert told in command("gateway", "probe", gateway(table(url, line, more)).file, "--seconds", 0.5).stdout
        assert api.history(f"{line}.a") == [] and not (tmp_path / "gateway.db").exists()
        with gateway(table(url, line, trusting + '"hunter2"')) as running:
            eventually(lambda: counts(api, f"{line}.a") == [1])
            assert "hunter2" not in running.log.read_text() + running.get("/metrics").text


def test_from_registers_to_a_forecast_and_one_alert_when_the_gateway_dies(api, line, gateway):
    with SimulatedBus("serial") as bus:
        for unit in (1, 2):
            api.device(f"{line}.u{unit}")
            bus.set(unit, "input", 0, 215, 0x0301)
        units = ", ".join(
            f'{{ unit = {unit}, device_id = "{line}.u{unit}", profile = "zhongpu-zhonghe" }}' for unit in (1, 2)
        )
        with gateway(f'[[modbus]]\nurl = "{bus.url}"\nevery_s = 0.05\nunits = [{units}]', quiet_after_s=2) as running:
            assert eventually(lambda: api.get(f"devices/{line}.u2/forecast")["last_reading_at"])
            assert (
                "another gateway is running"
                in subprocess.run(
                    running.process.args, env={"SURGEWATCH_TOKEN": "x"}, capture_output=True, text=True
                ).stderr
            )
            bus.set(1, "input", 1, 0x0400)
            eventually(lambda: alerts(api, line) == [(".u1", "life")])
            assert f'surgewatch_gateway_up{{part="{bus.url}"}} 1.0' in running.get("/metrics").text
            api.post(f"devices/{line}.u1/replacements")  # while its contact still shows the trip
            eventually(lambda: api.get(f"devices/{line}.u1")["status"] == "failed")
            bus.set(2, "input", 1, 0x0401)
            eventually(lambda: counts(api, f"{line}.u2") == [3, 4])
            running.stop()
            assert running.process.returncode == 0
    api.device(f"{line}.u2", silent_after_hours=0.0005)
    eventually(lambda: api.get(f"devices/{line}.u2")["silent"] and (".@north", "silent") in alerts(api, line))
    time.sleep(0.5)
    assert alerts(api, line) == [(".@north", "silent"), (".u1", "life")] and set(counts(api, f"{line}.u1")) == {4}


def test_a_surges_values_come_from_registers_and_from_a_record_in_a_message(api, line, gateway, broker):
    record = simulate_impulse(np.random.default_rng(0), -10, (10, 350))
    impulse = {"sample_rate_hz": record.sample_rate_hz, "current_a": record.current_a.round().tolist()}
    for name in ("registers", "record"):
        api.device(f"{line}.{name}", max_discharge_ka=40)
    with SimulatedBus() as bus:
        bus.set(1, "input", 0, 1, 100, 1, 480)
        modbus = f"""
            [[modbus]]
            url = "{bus.url}"
            units = [{{ unit = 1, device_id = "{line}.registers", profile = "own" }}]
            [profiles.own]
            surge_count = {{ table = "input", address = 0 }}
            peak_current_ka = {{ table = "input", address = 1, scale = 0.1 }}
            polarity = {{ table = "input", address = 2, scale = -2, offset = 1 }}
            charge_c = {{ table = "input", address = 3, scale = 0.01 }}
        """
        with gateway(table(broker.url, line) + modbus) as running:
            running.wait_until_connected(broker.url)
            broker.publish([("spd/record", {"surge_count": 1, "impulse": impulse})])
            eventually(lambda: alerts(api, line) == [(".record", "surge"), (".registers", "surge")])
    for name in ("registers", "record"):
        (stored,) = api.history(f"{line}.{name}")
        told = [stored[each] for each in ("peak_current_ka", "polarity", "charge_c")]
        assert told == pytest.approx([10, -1, 4.8], rel=0.05)


def test_only_the_services_own_answer_lets_a_reading_go(tmp_path):
    """A proxy may say 200, and one reading may upset the service."""
    answers, spool = [], Spool(tmp_path / "spool.db")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            ids = [
                each["device_id"] for each in json.loads(self.rfile.read(int(self.headers["content-length"])))["items"]
            ]
            own = (
                (500, {"code": "internal_error"})
                if "poison" in ids
                else (200, {"results": [{"status": 201}] * len(ids)})
            )
            status, document = answers.pop() if answers else own
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        sender = Sender(Service(settings.ServiceSettings(url=f"http://127.0.0.1:{server.server_port}"), "t"), spool, {})
        sender.stopping.set()
        with spool.adding() as session:
            for count, name in enumerate(("a", "poison", "b", "poison", "c")):
                session.add(reading_entry(name, {"surge_count": count}, "test", count))
        for answer in [
            (200, "welcome"),
            (302, {}),
            (404, {"code": "not_found"}),
            (401, {"code": "unauthenticated"}),
            None,
        ]:
            answers += [answer] if answer else []
            sender.step()
            with spool.reading() as session:
                assert (session.counts()["queued"], bool(sender.trouble)) == ((5, True) if answer else (0, False))
        with spool.reading() as session:
            assert [each.device_id for each in session.oldest("held", 9)] == ["poison", "poison"]
        server.shutdown()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_health_is_false_when_a_thread_has_died(tmp_path):
    class Dying(Component):
        def step(self):
            self.trouble = None
            raise SystemExit

    (part := Dying("link")).start()
    part.join(10)
    status, _, body = Health([part], Spool(tmp_path / "spool.db")).page("/healthz")
    assert (status, json.loads(body)["parts"]["link"]) == (503, "its thread has ended")


@pytest.mark.skipif(sys.platform != "linux", reason="uses process groups")
def test_the_demo(tmp_path):
    with Server("", tmp_path / "log", (sys.executable, "-m", "training.gateway_demo")) as server:
        api = Api(server.client(next(word for word in server.log.read_text().split() if word.startswith("sw_"))))
        eventually(lambda: api.history("simulated.spd1") and api.get("unknown-devices")["items"])
        assert "temperature_c      holding  108    04BA       21.0" in server.log.read_text()


def messages(api, line):
    return " ".join(each["message"] for each in api.alerts() if each["device_id"].startswith(line))


def test_trips_in_odd_messages_and_in_parts_reach_the_service(api, line, gateway, broker):
    names = (
        'fields = { surge_count = "n", temperature_c = "t", u_1ma_v = "u", disconnected = "trip", measured_at = "ts" }'
    )
    moment = round(time.time()) - 60
    odd = {
        "nan": [b'{"n":5,"t":nan,"trip":1}'],
        "cold": [{"n": 5, "t": -127, "trip": 1}],
        "parts": [{"ts": moment, "n": 5}, {"ts": moment, "trip": 1}],
        "changes": [{"trip": 1}, {"u": 619}],
    }
    for name in odd:
        api.device(f"{line}.{name}")
    with gateway(table(broker.url, line, names)) as running:
        running.wait_until_connected(broker.url)
        for name, payloads in odd.items():
            for payload in payloads:
                broker.publish([(f"spd/{name}", payload)])
                time.sleep(0.05)
        eventually(lambda: alerts(api, line) == sorted((f".{name}", "life") for name in odd))
        assert [counts(api, f"{line}.{name}") for name in odd] == [[5], [5], [5], [None]]
        assert "temperature_c: -127 is refused" in running.health()["troubles"][f"{line}.cold"]
        broker.publish(
            [("spd/parts", {"ts": moment, "n": 5}), ("spd/parts", {"ts": moment, "t": 20}), ("spd/changes", {"u": 618})]
        )
        eventually(lambda: len(counts(api, f"{line}.parts")) == len(counts(api, f"{line}.changes")) == 2)
        assert {api.get(f"devices/{line}.{name}")["status"] for name in odd} == {"failed"}
        assert running.health()["entries"]["aside"] == 0


def test_a_lost_session_alerts_with_its_times_until_a_person_discards_it(api, line, gateway, broker, tmp_path):
    with gateway(table(broker.url, line)) as running:
        running.wait_until_connected(broker.url)
        broker.kill()
        (tmp_path / "mosquitto.db").unlink(missing_ok=True)
        broker.start()
        told = eventually(lambda: messages(api, line))
        assert re.search(r"lost the session, and with it what was published from 20\S+Z to 20\S+Z", told)
        api.post(f"gateways/{line}.@north/discard", {"last": 9})
        eventually(lambda: not alerts(api, line))


def test_two_gateways_with_one_client_id_say_so(api, line, gateway, broker, tmp_path):
    links = table(broker.url, line, 'client_id = "shared"\noptional = true')
    (tmp_path / "other").mkdir()
    with gateway(links, quiet_after_s=2), Gateway(tmp_path / "other", f"http://127.0.0.1:{free_port()}", "none", links):
        eventually(lambda: "two clients share the id shared" in messages(api, line))


def user(name):
    client = Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set(name, "secret")
    return client


def test_the_supplied_acl_holds_a_terminal_to_its_device_and_a_topic_that_it_hides_is_a_trouble(
    api, line, gateway, tmp_path
):
    require(MOSQUITTO, "Mosquitto")
    assert "\nacl_file /mosquitto/config/mosquitto.acl\n" in (ROOT / "deploy/mosquitto.conf").read_text()
    (passwords := tmp_path / "passwords").touch(0o600)
    for name in ("gateway", f"{line}.a"):
        subprocess.run(["mosquitto_passwd", "-b", passwords, name, "secret"], check=True)
    for name in "ab":
        api.device(f"{line}.{name}")
    with Broker(tmp_path, f"password_file {passwords}\nacl_file {ROOT}/deploy/mosquitto.acl") as broker:
        login = f'[[mqtt]]\nurl = "{broker.url}"\nusername = "gateway"\npassword = "secret"\n'
        with gateway(f'{login}topic = "spd/{{device_id}}/up"\n{login}topic = "hidden/#"', quiet_after_s=2) as running:
            running.wait_until_connected(broker.url)
            broker.publish([(f"spd/{line}.{name}/up", {"surge_count": 1}) for name in "ba"], client=user(f"{line}.a"))
            eventually(lambda: counts(api, f"{line}.a") == [1])
            assert counts(api, f"{line}.b") == []
            assert eventually(lambda: messages(api, line)).startswith(
                "topic hidden/#: the broker grants it, but nothing"
            )


def test_a_refused_subscription_is_asked_for_again(api, line, gateway, tmp_path):
    plugin = next(Path("/usr").glob("lib*/**/mosquitto_dynamic_security.so"), None)
    require(MOSQUITTO and plugin, "Mosquitto's dynamic security")
    rights = tmp_path / "rights.json"
    subprocess.run(["mosquitto_ctrl", "dynsec", "init", rights, "admin", "secret"], check=True, capture_output=True)
    with (
        Broker(tmp_path, f"allow_anonymous true\nplugin {plugin}\nplugin_opt_config_file {rights}") as broker,
        gateway(table(broker.url, line, "optional = true"), quiet_after_s=1) as running,
    ):
        eventually(lambda: "spd/+: the broker says" in running.health()["parts"][broker.url])
        allowing = {"command": "setDefaultACLAccess", "acls": [{"acltype": "subscribe", "allow": True}]}
        broker.publish([("$CONTROL/dynamic-security/v1", {"commands": [allowing]})], client=user("admin"))
        running.wait_until_connected(broker.url)
        assert "no connection" not in running.log.read_text()
