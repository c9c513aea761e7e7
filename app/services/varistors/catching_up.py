"""Replay long histories without holding any lock, and then take the results in one short transaction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from app.errors import Unavailable
from app.services.context import Context
from app.services.varistors.judging import fall_behind, judge_replayed
from app.services.varistors.observing import Past, past_of
from app.services.varistors.standards import Standards, case_of, limits_in_force
from app.services.varistors.summaries import streamed_summary
from app.services.weighing import CATCHING_UP
from app.storage import checkpoints, devices
from app.storage.checkpoints import Checkpoint
from app.storage.devices import Device
from app.times import SECOND, now
from app.varistor.summary import Summary, pack

_LEFT_TO_THE_POST = 15 * SECOND


class _Replay(NamedTuple):
    device: Device  # as it stood when the replay began
    summary: Summary
    past: Past | None


def devices_behind(context: Context) -> list[str]:
    with context.database.read() as connection:
        return devices.ids_behind(connection, now() - _LEFT_TO_THE_POST)


def catch_up(context: Context, ids: Sequence[str]) -> dict[str, Device]:
    """Returns the devices as they then stand. One that was corrected or got more readings meanwhile is still behind."""
    replays = context.apart(CATCHING_UP, _replay_all, ids)
    with context.database.write() as connection:
        locked = devices.lock(connection, ids)
        valid = [
            (device, each)
            for each in replays
            if (device := locked.get(each.device.id)) and device.behind_since == each.device.behind_since
        ]
        pasts = {device.id: each.past for device, each in valid if each.past}
        judge_replayed(connection, context, [(device, each.summary) for device, each in valid], pasts)
        for device, each in valid:
            if device.last_reading_id > each.device.last_reading_id:
                fall_behind(device)
                checkpoints.save(
                    connection, [Checkpoint(device.id, 0, each.device.last_reading_id, pack(each.summary))]
                )
        devices.save_state(connection, [device for device, _ in valid])
    return locked


def _replay_all(context: Context, ids: Sequence[str]) -> list[_Replay]:
    with context.database.read() as connection:
        found = devices.get_many(connection, ids).values()
    replays = []
    for device in (each for each in found if each.behind_since):
        with context.database.read() as connection:
            summary = streamed_summary(connection, device)
            past = _past(connection, context, device, summary) if device.behind_because else None
        replays.append(_Replay(replace(device, latest=None, summary=None), summary, past))
    return replays


def _past(connection: sa.Connection, context: Context, device: Device, summary: Summary) -> Past:
    standards, (limits,) = Standards(connection, context), limits_in_force(connection, context, [device])
    try:
        models = standards.models(device.part_number)
    except Unavailable:
        models = None
    return past_of(connection, device, case_of(device, summary, limits, standards.moment), models)
