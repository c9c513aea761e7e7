"""Reads a message into readings or a capture, by the table of the gateway's file that its topic matches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec
import orjson
from pydantic import ValidationError

from app.gateway.mqtt.clocks import read_time
from app.gateway.mqtt.settings import FieldSource, MqttSettings
from app.gateway.mqtt.shapes import RECORDS, Record
from app.gateway.values import VALUE_NAMES
from app.schemas.base import DEVICE_ID_RULE, describe_invalid, is_device_id
from app.schemas.readings import ReadingIn
from app.times import iso, now

MOST_BYTES, MOST_CAPTURE_BYTES = 2**19, 4 * 2**20  # parsed, JSON takes thirty times its size; a capture is not parsed
_MOST_RECORDS = 5000
_CAPTURE = msgspec.json.Decoder(dict[str, msgspec.Raw])
_BY_THEIR_OWN_NAMES = {str(name): FieldSource(path=name) for name in (*VALUE_NAMES, "sweep")}
_LOOKS_TRIPPED = re.compile(rb'"disconnected"\s*:\s*"?(true|1)', re.IGNORECASE)


@dataclass(slots=True)
class Item:
    """One reading or capture, or what stands in its way."""

    message: bytes
    device_id: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    is_capture: bool = False
    shows_trip: bool = False
    problem: str | None = None
    is_foreign: bool = False  # it has nothing that its table names
    lacks: tuple[str, ...] = ()  # the table's paths that it does not have
    has: tuple[str, ...] = ()

    @property
    def time_field(self) -> str:
        return "captured_at" if self.is_capture else "measured_at"

    @property
    def is_empty(self) -> bool:
        """The sender is there, but could read nothing from the device."""
        return not self.problem and not self.fields.keys() - {"measured_at"}


def read_message(tables: Sequence[MqttSettings], topic: str, payload: bytes) -> list[Item]:
    """Several tables may match, as where one message tells of three modules."""
    matching = [each for each in tables if each.matches(topic)]
    if not matching:
        return [Item(payload, problem="no topic in the gateway's file matches")]
    try:
        by_table = [_read(each, topic, payload) for each in matching]
    except Exception as error:  # one message must not stop all those behind it
        return [Item(payload, problem=f"the gateway could not read it: {error!r}")]
    # A table that finds nothing of its own is not at fault where another one does.
    found = [items for items in by_table if not all(item.is_foreign for item in items)] or by_table[:1]
    return [item for items in found for item in items]


def _read(table: MqttSettings, topic: str, payload: bytes) -> list[Item]:
    try:
        text = payload.strip(b"\0\r\n\t ").removeprefix(b"\xef\xbb\xbf")
        if table.shape == "json" and b'"channels"' in text and (capture := _capture(table, topic, payload, text)):
            return [capture]
        if len(text) > MOST_BYTES:
            raise ValueError(f"it has {len(text):,} bytes, and the limit is {MOST_BYTES:,}")
        records = list(islice(RECORDS[table.shape](orjson.loads(text)), _MOST_RECORDS + 1))
        if len(records) > _MOST_RECORDS:
            raise ValueError(f"the limit is {_MOST_RECORDS:,} readings in one message")
        return [
            _reading(
                table, topic, each, msgspec.json.encode(each.message or each.whole) if len(records) > 1 else payload
            )
            for each in records
        ]
    except (orjson.JSONDecodeError, msgspec.DecodeError, RecursionError) as error:
        problem = f"not valid JSON: {error}"
    except (ValueError, msgspec.EncodeError) as error:
        problem = f"not read as the shape {table.shape}: {error}"
    item = Item(payload, is_foreign=True, shows_trip=bool(_LOOKS_TRIPPED.search(payload)))
    _name_device(item, table, table.device_in(topic))
    item.problem = problem
    return [item]


def _capture(table: MqttSettings, topic: str, payload: bytes, text: bytes) -> Item | None:
    if len(text) > MOST_CAPTURE_BYTES:
        raise ValueError(f"it has {len(text):,} bytes, and the limit for a capture is {MOST_CAPTURE_BYTES:,}")
    parts: dict[str, Any] = _CAPTURE.decode(text) if text.startswith(b"{") else {}
    if "channels" not in parts or (table.fields and "sample_rate_hz" not in parts):
        return None
    own_id, time = (orjson.loads(bytes(parts.pop(name, b"null"))[:1000]) for name in ("device_id", "captured_at"))
    item = Item(payload, fields=parts, is_capture=True)
    _add_time(item, table, time)
    _name_device(item, table, table.device_in(topic) or own_id, own_id)
    return item


def _reading(table: MqttSettings, topic: str, record: Record, message: bytes) -> Item:
    item, mapped = Item(message), {str(name): source for name, source in table.fields.items()}
    device_at, time_at = mapped.pop("device_id", None), mapped.pop("measured_at", None)
    is_as_rest_takes_it = not table.fields and table.shape == "json"
    if is_as_rest_takes_it:
        item.fields = {name: value for name, value in record.whole.items() if name not in ("device_id", "measured_at")}
        item.shows_trip = str(item.fields.get("disconnected")).lower() in ("true", "1")
    else:
        _add_values(item, record, mapped or _BY_THEIR_OWN_NAMES, are_named=bool(mapped))
    time = record.find(time_at.path) if time_at else record.time
    expected = [source.path for source in table.fields.values() if not source.optional]
    item.has = tuple(filter(record.has, expected))
    item.lacks = tuple(path for path in expected if path not in item.has)
    _add_time(item, table, time)
    named = record.find(device_at.path) if device_at else table.device_in(topic) or record.device
    _name_device(item, table, named, record.device if is_as_rest_takes_it else None)
    if not item.problem and not item.is_empty:
        try:
            ReadingIn.model_validate({"measured_at": iso(now())} | item.fields)
        except ValidationError as error:
            item.problem = describe_invalid(error)
    elif not item.problem and is_as_rest_takes_it:
        item.problem = "it holds no value"
    return item


def _add_values(item: Item, record: Record, sources: dict[str, FieldSource], are_named: bool) -> None:
    for name, source in sources.items():
        try:
            value = record.find(source.path) if name == "sweep" else source.convert(name, record.find(source.path))
        except ValueError as error:
            item.problem = f"{name}: {error}"
            continue
        if value is not None:
            item.fields[name] = value
    item.shows_trip = item.fields.get("disconnected") is True
    if not item.fields and not item.problem and not any(record.has(each.path) for each in sources.values()):
        wanted = ", ".join(each.path for each in sources.values()) if are_named else "a reading's fields"
        item.is_foreign = True
        item.problem = f"it has none of {wanted}; it has {', '.join(list(record.values)[:12]) or 'nothing'}"


def _add_time(item: Item, table: MqttSettings, raw: object) -> None:
    try:
        if moment := read_time(raw, table.time_unit, table.timezone):
            item.fields[item.time_field] = moment.isoformat()
    except ValueError as error:
        item.problem = f"{item.time_field}: {error}"


def _name_device(item: Item, table: MqttSettings, named: object, also_named: object = None) -> None:
    if table.device_id:
        item.device_id = table.device_id
    elif isinstance(named, str | int) and named != "":
        device_id = table.devices.get(str(named), f"{table.device_prefix}{named}")
        if is_device_id(device_id):
            item.device_id = device_id
        else:
            item.problem = f"{device_id[:60]!r} is no device id, so give it one under devices; {DEVICE_ID_RULE}"
    else:
        item.problem = "it names no device: take that from the topic, from fields.device_id or from device_id"
    if (
        item.device_id
        and also_named is not None
        and also_named not in (item.device_id, None if table.device_id else named)
    ):
        item.problem = f"it names the device {str(also_named)[:60]!r}, but came for {item.device_id}"
