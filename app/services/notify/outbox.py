"""News is stored for each receiver in the transaction that made it, and sent later."""

from collections.abc import Sequence

import orjson
import sqlalchemy as sa

from app.schemas.alerts import AlertView
from app.services.ids import new_id
from app.storage import webhooks
from app.times import iso, now


def announce(connection: sa.Connection, news: Sequence[tuple[str, AlertView]]) -> None:
    if not news:
        return
    moment = now()
    common = {"created_at": moment, "attempts": 0, "next_attempt_at": moment}
    payloads = [orjson.dumps({"type": kind, "timestamp": iso(moment), "data": view}).decode() for kind, view in news]
    hooks = webhooks.every(connection)
    webhooks.enqueue(
        connection,
        [common | {"id": new_id(), "webhook_id": hook.id, "payload": each} for hook in hooks for each in payloads],
    )
