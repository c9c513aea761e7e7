"""Makes the files beside it: a simulated fleet and a spool as release 0.2.0 stored them, and what it said of them.

Run it from a checkout of commit 8d03f5b, with that commit's dependencies and a local PostgreSQL:
    PYTHONPATH=. python PATH/TO/make.py
"""

import gzip
import json
import subprocess
import tempfile
from pathlib import Path

from fastapi.testclient import TestClient

from app.gateway import settings
from app.gateway.mqtt.link import MqttLink
from app.gateway.mqtt.stamps import Arrival
from app.gateway.spool import Spool
from app.server import create_app
from app.services.access import tokens
from app.services.operations import database
from app.settings import Settings
from app.times import now
from benchmarks.rig import scratch_database
from tests.support import Api, day, decline, waveform

HERE = Path(__file__).parent
HISTORY = "device_id,module,surge_count,measured_at,alpha,part_number,batch,removal_reason\n" + "".join(
    f"line1.listed,{1 + k // 4},{k % 4},{day(30 * k)},{50 - 9 * (k % 4)},DG-275,B{1 + k // 4},{'failed' * (k < 4)}\n"
    for k in range(6)
)


def fill(api):
    api.post("webhooks", {"url": "http://127.0.0.1:9/hook"})
    api.post("subscriptions", {"url": "mailto://127.0.0.1:9?from=a@example.org&to=desk@example.org", "site": "North"})
    api.call("PUT", "parts/DG-275", {"max_discharge_ka": 40})
    api.device("line1.listed", site="South", slot="7")
    api.upload("device_id,site,cabinet,alpha_end_of_life\nline1.listed,North,C2,21\nline1.spare,North,C2,\n")
    api.upload(HISTORY)
    api.device("line1.lost_trip", site="North")
    for reading in (
        {"surge_count": 5, "disconnected": True},
        *({"surge_count": 6 + k, "u_1ma_v": 619} for k in range(6)),
    ):
        api.feed("line1.lost_trip", [reading])
    for name, count in (("line1.kept", 4), ("line1.typo", 59)):
        api.device(name, **({"site": "North"} if count > 4 else {}))
        api.feed(name, decline(count, days_apart=3))
    api.post("devices/line1.typo/merge", {"into": "line1.kept"})
    api.post("devices/line1.kept/measurements/2/correction", {"alpha": 49.5, "reason": "misread"})
    api.device("line2.inverter", "inverter")
    api.post("devices/line2.inverter/waveforms", waveform("T3", captured_at=day(1)))
    api.http.post("/v1/devices/line2.unknown/measurements", json={"surge_count": 1, "disconnected": True})
    api.post("gateway-reports", {"name": "north", "spool_id": "s1", "site": "North"})
    api.post("jobs", {"reference": "J1", "device_ids": ["line1.kept"]})
    for alert in api.alerts():
        api.post(f"alerts/{alert['id']}/acknowledge", {"note": f"seen {alert['device_id']}"})


def answers(api):
    paths = ["alerts?state=all", "devices", "webhooks", "subscriptions", "imports", "jobs", "parts", "unknown-devices"]
    paths += [f"{kind}/{api.get(kind)['items'][0]['id']}/deliveries" for kind in ("webhooks", "subscriptions")]
    for device in api.get("devices")["items"]:
        own = ("measurements?module=all", "modules", "merges") if device["kind"] == "varistor" else ("diagnoses",)
        paths += [f"devices/{device['id']}/{each}" for each in own]
    return {path: api.get(path)["items"] for path in paths}


def make_spool(folder):
    (file := folder / "g.toml").write_text(
        '[service]\nurl = "http://127.0.0.1:9"\n[[mqtt]]\nurl = "mqtt://127.0.0.1:9"\ntopic = "spd/{device_id}"'
    )
    spool = Spool(folder / "gateway.db")
    link = MqttLink(settings.load(file).mqtt, spool)
    with spool.adding() as session:
        for packet, payload in enumerate(
            (b'{"surge_count":4}', b'{"surge_count":5,"temperature_c":nan,"disconnected":true}'), 1
        ):
            link.arrivals.keep(session, Arrival("spd/a", payload, now(), packet))
    (HERE / "spool.gz").write_bytes(gzip.compress(spool.path.read_bytes()))


for backend in ("sqlite", "postgresql"):
    with tempfile.TemporaryDirectory() as folder, scratch_database(backend, Path(folder)) as url:
        database.migrate(Settings(database_url=url))
        context = database.open_current(Settings(database_url=url, background_interval_s=60))
        secrets = {"admin": tokens.create_token(context, "admin", name="admin")}
        with TestClient(create_app(context), headers={"Authorization": f"Bearer {secrets['admin']}"}) as client:
            fill(Api(client))
            said = {"tokens": secrets, "answers": answers(Api(client))}
        if backend == "sqlite":
            database.back_up(context.settings, Path(folder) / "copy.db")
            data = (Path(folder) / "copy.db").read_bytes()
            make_spool(Path(folder))
        else:
            data = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url.replace("+psycopg", "")])
        (HERE / f"{backend}.gz").write_bytes(gzip.compress(data))
        (HERE / f"{backend}.json.gz").write_bytes(gzip.compress(json.dumps(said).encode()))
