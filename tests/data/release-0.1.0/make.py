"""Makes the files beside it: a simulated fleet as release 0.1.0 stored it, and what that release said of it.

Run it from a checkout of commit 2c77162, with that commit's dependencies and a local PostgreSQL:
    PYTHONPATH=. python PATH/TO/make.py
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from fastapi.testclient import TestClient

from app.server import create_app
from app.services import models, tokens, upkeep
from app.settings import Settings
from benchmarks.rig import scratch_database
from tests.support import Api, day, decline, waveform

HERE = Path(__file__).parent
SWEEP = {"voltage_v": [171, 175.5, 180], "current_a": [1e-4, 3.2e-4, 1e-3]}


def fill(api):
    api.post("webhooks", {"url": "http://127.0.0.1:9/hook"})
    api.device("line1.own", part_number="OWN", site="北京南")
    api.feed(
        "line1.own",
        [
            each
            | {
                "u_1ma_v": 620 - k / 9,
                "leakage_ua": 2 + k / 50,
                "temperature_c": 20 + k % 7,
                "peak_current_ka": 1 + k % 3,
            }
            for k, each in enumerate(decline(40, 200, days_apart=9))
        ],
    )
    api.device("line1.worn", alpha_end_of_life=21)
    api.feed("line1.worn", decline(58))
    api.device("line1.replaced", part_number="P", batch="B7")
    api.feed("line1.replaced", decline(61, days_apart=1))
    api.post("devices/line1.replaced/replacements", {"replaced_at": day(100), "note": "burnt"})
    slip = api.post("devices/line1.replaced/replacements", {"replaced_at": day(200)})
    api.call("DELETE", f"devices/line1.replaced/replacements/{slip['id']}")
    api.feed("line1.replaced", [{"surge_count": 0, "sweep": SWEEP}, {"surge_count": 1, "alpha": 4}])
    api.post("devices/line1.replaced/measurements/63/void", {"reason": "leads swapped"})
    api.device("line2.dead")
    api.feed("line2.dead", [{"surge_count": 0, "alpha": 50}, {"surge_count": 1, "alpha": 12, "disconnected": True}])
    api.device("line2.inverter", "inverter")
    api.post("devices/line2.inverter/waveforms", waveform("T3", captured_at=day(1)))
    api.post("devices/line2.inverter/repairs", {"repaired_at": day(2), "note": "driver"})
    api.post("devices/line2.inverter/waveforms", waveform("T1T2", event_id="e1"))
    for alert in api.alerts():
        api.post(f"alerts/{alert['id']}/acknowledge", {"note": f"seen {alert['device_id']}"})
        if alert["device_id"] == "line1.worn":
            api.post(f"alerts/{alert['id']}/shelve", {"days": 365})


def answers(api):
    paths = ["alerts?state=all", "devices", "webhooks", "models"]
    for device in api.get("devices")["items"]:
        own = ("measurements?module=all", "replacements") if device["kind"] == "varistor" else ("diagnoses", "repairs")
        paths += [f"devices/{device['id']}/{each}" for each in own]
    return {path: api.get(path)["items"] for path in paths}


train = [sys.executable, "-c", "from training.cli import main; main()", "life", "--runs", "100", "--steps", "200"]
subprocess.run([*train, "--seed", "5", "--out", HERE / "bundle"], check=True)
for backend in ("sqlite", "postgresql"):
    with tempfile.TemporaryDirectory() as folder, scratch_database(backend, Path(folder)) as url:
        upkeep.migrate(Settings(database_url=url))
        context = upkeep.open_current(Settings(database_url=url, background_interval_s=60))
        secrets = {
            "admin": tokens.create_token(context, "admin", name="admin"),
            "viewer": tokens.create_token(context, "viewer", "line1"),
            "revoked": tokens.create_token(context, "terminal", name="old"),
        }
        tokens.revoke_token(context, "old")
        models.use_bundle(context, str(HERE / "bundle"), "OWN", force=True)
        with TestClient(create_app(context), headers={"Authorization": f"Bearer {secrets['admin']}"}) as client:
            fill(Api(client))
            said = {"tokens": secrets, "answers": answers(Api(client))}
        if backend == "sqlite":
            upkeep.back_up(context.settings, Path(folder) / "copy.db")
            data = (Path(folder) / "copy.db").read_bytes()
        else:
            data = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url.replace("+psycopg", "")])
        (HERE / f"{backend}.gz").write_bytes(gzip.compress(data))
        (HERE / f"{backend}.json.gz").write_bytes(gzip.compress(json.dumps(said).encode()))
