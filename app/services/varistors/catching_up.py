"""Replay long histories without holding any lock, and then take the results in one short transaction."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from app.errors import Unavailable
from app.services.context import Context
from app.services.offload import CATCHING_UP
from app.services.varistors.judging import judge_replayed
from app.services.varistors.observing import Past, followed_by, past_of
from app.services.varistors.policy import Policy, case_of, limits_in_force
from app.services.varistors.summaries import module_readings, streamed_summary
from app.storage import checkpoints, devices
from app.storage.checkpoints import Checkpoint
from app.storage.devices import Device
from app.times import SECOND, now
from app.varistor.ordering import rank
from app.varistor.outlook import Models
from app.varistor.reading import Limits
from app.varistor.summary import Summary, copy_of, extend, pack

_LEFT_TO_THE_POST = 15 * SECOND


class _Replay(NamedTuple):
    device: Device  # as it stood when the replay began
    summary: Summary
    past: Past | None
    measures: tuple[str, Limits]  # by which the past was judged


def devices_behind(context: Context) -> list[str]:
    """In no order, so that one which ends its helper does not always take the same others with it."""
    with context.database.read() as connection:
        ids = devices.ids_behind(connection, now() - _LEFT_TO_THE_POST)
    return random.sample(ids, len(ids))


def catch_up(context: Context, ids: Sequence[str]) -> dict[str, Device]:
    """Returns the devices as they then stand. One that was corrected or got a late reading meanwhile stays behind."""
    replays = context.in_helper(CATCHING_UP, _replay_all, ids)
    with context.database.write() as connection:
        locked, policy = devices.lock(connection, ids, wait=False), Policy(connection, context)
        valid = [
            (device, each)
            for each in replays
            if (device := locked.get(each.device.id)) and device.behind_since == each.device.behind_since
        ]
        pasts, unfinished = {}, set()
        for device, each in valid:
            start = Checkpoint(device.id, 0, each.device.last_reading_id, pack(each.summary))
            posts, is_whole = _take_newer(connection, device, each)
            if not is_whole or (device.behind_because and not each.past):
                unfinished.add(device.id)
                checkpoints.save(connection, [start])
            if each.past:
                (limits,), models = limits_in_force(connection, context, [device]), _models(policy, device)
                past = followed_by(each.past, [case_of(device, summary, limits, at) for summary, at in posts], models)
                has_moved = each.measures != (policy.judged_by(device.part_number), limits)
                pasts[device.id] = past._replace(needs_refresh=past.needs_refresh or has_moved)
        judge_replayed(connection, context, [(device, each.summary) for device, each in valid], pasts, unfinished)
        devices.save_state(connection, [device for device, _ in valid])
    return locked


def _take_newer(connection: sa.Connection, device: Device, replay: _Replay) -> tuple[list[tuple[Summary, int]], bool]:
    """Extends the replay's summary. Returns it after each post since, with the time, and whether all came in order."""
    posts, fitted = [], []
    newer = module_readings(connection, device, replay.device.last_reading_id)
    for received_at, post in groupby(newer, attrgetter("received_at")):
        fitted += [extend(replay.summary, reading) for reading in sorted(post, key=rank)]
        posts += [(copy_of(replay.summary), received_at)] if replay.past else []
    return posts, all(fitted)


def _replay_all(context: Context, ids: Sequence[str]) -> list[_Replay]:
    with context.database.read() as connection:
        found = devices.get_many(connection, ids).values()
    replays = []
    for device in (each for each in found if each.behind_since):
        with context.database.read() as connection:
            policy, (limits,) = Policy(connection, context), limits_in_force(connection, context, [device])
            today = case_of(device, streamed_summary(connection, device), limits, policy.moment)
            past = past_of(connection, device, today, _models(policy, device)) if device.behind_because else None
        measures = policy.judged_by(device.part_number), limits
        replays.append(_Replay(replace(device, latest=None, summary=None), today.summary, past, measures))
    return replays


def _models(policy: Policy, device: Device) -> Models | None:
    try:
        return policy.models(device.part_number)
    except Unavailable:
        return None
