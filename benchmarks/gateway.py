"""The gateway against a real broker, a real service and simulated units, in one run."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median

import numpy as np
import sqlalchemy as sa

from app.gateway import settings
from app.gateway.modbus.link import ModbusLink
from app.gateway.spool import Spool
from app.logs import configure_logging
from app.services.access import tokens
from app.services.context import Context
from app.services.operations import database
from app.settings import Settings
from app.storage import tables
from benchmarks.load import run_load
from benchmarks.rig import Server, folder_on_disk
from benchmarks.speed import CONNECTIONS, DEVICES, HISTORY, Terminals, add_devices
from benchmarks.station import Broker, Gateway
from training.tables import print_table
from training.units import SimulatedBus

_ROUNDS, _READINGS, _KILLS = 5, 6400, 50
_UNITS, _ANSWER_S = 240, 0.01  # the shortest exchange on a wire at 19,200 baud
Rows = Iterator[tuple[str, str]]


def _stored(context: Context) -> int:
    with context.database.read() as connection:
        return int(connection.scalar(sa.select(sa.func.sum(tables.devices.c.derived_reading_id))) or 0)


def _wait_for(context: Context, total: int) -> None:
    deadline = time.monotonic() + 120
    while _stored(context) < total and time.monotonic() < deadline:
        time.sleep(0.02)


def _rates(context: Context, server: Server, broker: Broker, terminals: Terminals, ids: list[str], token: str) -> Rows:
    """From the first publish to the last stored forecast. The publisher and the broker share the cores too."""
    singles, through = [], []
    for _ in range(_ROUNDS):
        posts = [terminals.posts(ids[k::CONNECTIONS], _READINGS // CONNECTIONS, token) for k in range(CONNECTIONS)]
        singles.append(run_load(server.port, posts, b" 201 ").per_second)
        messages = [(f"spd/{key}/up", terminals.reading(key)) for key in (ids * _READINGS)[:_READINGS]]
        total, start = _stored(context) + _READINGS, time.perf_counter()
        broker.publish(messages)
        _wait_for(context, total)
        through.append((_stored(context) - total + _READINGS) / (time.perf_counter() - start))
    yield f"single REST posts on {CONNECTIONS} connections", f"{median(singles):.0f}/s"
    yield "MQTT to stored forecast / single posts", f"{median(through) / median(singles):.2f} x"


def _kills(context: Context, broker: Broker, gateway: Gateway, ids: list[str]) -> Rows:
    """The readings have no time, which is the harder case. They flow all the while."""
    sent, is_over = Counter[tuple[str, int]](), False

    def messages() -> Iterator[tuple[str, object]]:
        while not is_over:
            key, count = ids[len(sent) % len(ids)], 1000 + len(sent) // len(ids)
            sent[key, count] += 1
            time.sleep(0.002)
            yield f"spd/{key}/up", {"surge_count": count, "peak_current_ka": 1 + count % 7}

    total = _stored(context)
    with ThreadPoolExecutor(1) as pool:
        publishing = pool.submit(broker.publish, messages())
        for _ in range(_KILLS):
            time.sleep(random.uniform(0, 0.4))
            gateway.kill()
            gateway.start()
            gateway.wait_until_connected(broker.url)
        is_over = True
        publishing.result()
    _wait_for(context, total + len(sent))
    time.sleep(3)
    readings = tables.readings.c
    with context.database.read() as connection:
        query = sa.select(readings.device_id, readings.surge_count).where(readings.surge_count >= 1000)
        stored = [(key, count) for key, count in connection.execute(query.order_by(readings.measured_at))]
    disordered = sum([each for each in stored if each[0] == key] != [e for e in sent if e[0] == key] for key in ids)
    figures = f"{(sent - Counter(stored)).total()}; {(Counter(stored) - sent).total()}; {disordered}"
    yield f"{_KILLS} kills, {len(sent):,} readings: lost; doubled; devices out of order", figures


def _capture(server: Server, broker: Broker, token: str) -> None:
    with server.client(token) as client:
        client.put("/v1/devices/inverter", json={"kind": "inverter"})
        wave = (500 * np.sin(np.arange(280_000) / 3000 + np.array([[0], [2.0944]]))).round(2)
        capture = {"sample_rate_hz": 1e6, "channels": dict(zip(("u_ab", "u_bc"), wave.tolist(), strict=True))}
        crowd = [{"surge_count": count, "temperature_c": 21.5, "online_leakage_ua": 310.5} for count in range(5000)]
        broker.publish([("spd/unknown/up", crowd), ("spd/inverter/up", capture)])
        for _ in range(300):
            if client.get("/v1/devices/inverter/diagnoses").json()["items"]:
                return
            time.sleep(0.2)
    raise RuntimeError("the capture did not arrive")


def measure_mqtt(folder: Path) -> Rows:
    url = f"sqlite:///{folder}/service.db"
    context, terminals = database.open_current(Settings(database_url=url)), Terminals()
    token, ids = tokens.create_token(context, "admin"), [f"line.{k:06}" for k in range(DEVICES)]
    add_devices(context, terminals, ids, HISTORY)
    with Server(url, folder / "log") as server, Broker(folder) as broker:
        links = f'[[mqtt]]\nurl = "{broker.url}"\ntopic = "spd/{{device_id}}/up"'
        with Gateway(folder, server.address, token, links) as gateway:
            gateway.wait_until_connected(broker.url)
            yield from _rates(context, server, broker, terminals, ids, token)
            yield "the gateway's peak memory", f"{gateway.peak_mb():.0f} MB"
            _capture(server, broker, token)
            yield "the same after a capture of 4 MB and a message of 5,000 readings", f"{gateway.peak_mb():.0f} MB"
            yield from _kills(context, broker, gateway, ids[:50])
    context.database.close()


def _rounds(link: ModbusLink, count: int) -> list[float]:
    times = []
    for _ in range(count):
        link.poll_round(next_round=0)  # with no idle time
        times.append(link.round_s)
    return times


def measure_modbus(folder: Path) -> Rows:
    with SimulatedBus("rtu-over-tcp", _ANSWER_S) as bus:
        numbers = range(1, _UNITS + 1)
        for unit in numbers:
            bus.set(unit, "input", 0, 215, 0x0301)
        units = ", ".join(
            f'{{ unit = {unit}, device_id = "u{unit}", profile = "zhongpu-zhonghe" }}' for unit in numbers
        )
        file = folder / "bus.toml"
        file.write_text(f'[service]\nurl = "http://127.0.0.1"\n[[modbus]]\nurl = "{bus.url}"\nunits = [{units}]')
        loaded = settings.load(file)
        link = ModbusLink(loaded.modbus[0], loaded.profiles, Spool(folder / "bus.db"))
        sound = mean(_rounds(link, 6)[1:])
        for unit in numbers[::10]:
            del bus.cells[unit]
        learning, known = _rounds(link, 2), _rounds(link, 20)
        link.close()
    yield f"a round of {_UNITS} sound units", f"{sound:.1f} s"
    yield "with 10 % dead / sound: mean; longest", f"{mean(known) / sound:.2f} x; {max(known) / sound:.2f} x"
    yield "the two rounds in which they are found dead", f"{mean(learning) / sound:.1f} x"


def main() -> None:
    configure_logging("error")
    with folder_on_disk() as folder:
        print_table("Gateway", ["Figure", "Measured"], [*measure_mqtt(Path(folder)), *measure_modbus(Path(folder))])


if __name__ == "__main__":
    main()
