"""Any order, duplication and concurrency of the same readings gives the same history and forecast."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.schemas.readings import ReadingIn
from app.services.context import Context
from app.services.varistors import summaries
from app.services.varistors.device_batch import DeviceBusy, Incoming
from app.services.varistors.storing import ingest
from app.services.varistors.summaries import rebuilt_summary
from app.storage import devices
from app.varistor.summary import unpack
from tests.support import day, decline


def field_history(rng):
    """An old module up to day 100 and a new one after it, with gaps, a wrap or reset, heartbeats and bad or no clocks."""
    size = rng.choice([256, 65_536])
    count, epoch, readings = size - rng.randint(5, 60), 0, []
    for step in range(70):
        count = rng.randint(0, 1) if rng.random() < 0.02 else (count + rng.choice([0, 1, 1, 1, 1, 3])) % size
        if rng.random() < 0.03:
            count, epoch = 0, epoch + 1
        time = day(3 * step)
        if 35 < step < 69 and rng.random() < 0.2:
            time = rng.choice(["1970-01-01T00:{:02}:00Z", "2136-02-07T06:{:02}:00Z"]).format(step - 30)
        readings.append(
            {
                "surge_count": count,
                "counter_epoch": epoch,
                "measured_at": time,
                "alpha": round(55 - step % 34 * 0.7 + rng.gauss(0, 0.4), 2),
            }
        )
    return [*readings, {"surge_count": 130, "counter_epoch": epoch, "alpha": 41}]


def post(replica, items):
    """How many were new. What another replica holds is sent again, as the queue would."""
    new = 0
    while items:
        outcomes = ingest(replica, items)
        new += sum(outcome.is_new for outcome in outcomes if not isinstance(outcome, DeviceBusy))
        items = [item for item, outcome in zip(items, outcomes, strict=True) if isinstance(outcome, DeviceBusy)]
    return new


@pytest.mark.parametrize("seed", range(6))
def test_order_duplicates_and_concurrency_do_not_matter(api, context, seed):
    rng = random.Random(seed)
    readings, names = field_history(rng), ["tidy", "wild.1", "wild.2"]
    for name in names:
        api.device(name)
    for name in names[:2]:
        api.post(f"devices/{name}/replacements", {"replaced_at": day(100)})
    for reading in readings:
        api.post("devices/tidy/measurements", reading)

    items = [Incoming(name, ReadingIn(**each)) for name in names[1:] for each in readings + rng.choices(readings, k=40)]
    rng.shuffle(items)
    replicas = [Context.open(context.settings) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        batches = pool.map(lambda start: post(replicas[start % 4], items[start : start + 5]), range(0, len(items), 5))
        assert sum(batches) == 2 * len(readings)
    api.post("devices/wild.2/replacements", {"replaced_at": day(100)})  # backdated, after all readings
    for replica in replicas:
        replica.database.close()

    def state(name):
        history = [each | {"id": 0, "received_at": 0} for each in api.history(name, module="all")]
        return history, api.get(f"devices/{name}/forecast") | {"last_reading_at": None, "as_of": None}

    assert state("tidy") == state("wild.1") == state("wild.2")
    with context.database.read() as connection:
        for device in devices.get_many(connection, names).values():
            assert unpack(device.summary) == rebuilt_summary(connection, device)


def test_a_late_reading_is_built_in_from_a_checkpoint(api, context, monkeypatch):
    api.device("a")
    readings = decline(1200, life=5000, days_apart=0.5)
    late = [readings.pop(k) for k in (1190, 1000, 3)]
    for start in range(0, len(readings), 50):
        api.feed("a", readings[start : start + 50])
    loaded, load = [], summaries.module_readings
    monkeypatch.setattr(summaries, "module_readings", lambda *given: loaded.append(load(*given)) or loaded[-1])
    for reading, most in zip(late, (130, 700, 1200), strict=True):
        loaded.clear()
        api.feed("a", [reading])
        assert 0 < sum(map(len, loaded)) <= most
        with context.database.read() as connection:
            device = devices.get(connection, "a")
            assert unpack(device.summary) == rebuilt_summary(connection, device)


def test_a_checkpoint_does_not_bring_back_a_voided_reading(api):
    api.device("a")
    readings = decline(200, life=5000)
    api.feed("a", [readings[0] | {"alpha": 56}, *readings[1:150]])
    api.post("devices/a/measurements/1/void")
    api.feed("a", readings[160:])
    assert api.feed("a", readings[150:160])["health"] > 0.99
