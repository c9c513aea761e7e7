"""Reads a message into readings or a capture, by the table of the gateway's file that its topic matches."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import orjson

from app.gateway.mqtt.clocks import read_time
from app.gateway.mqtt.payloads import documents_in, text_of
from app.gateway.mqtt.settings import FieldSource, MqttSettings
from app.gateway.mqtt.shapes import RECORDS, Record, bare_record
from app.gateway.values import CURVES, VALUE_NAMES, leave_out_impossible
from app.schemas.base import DEVICE_ID_RULE, is_device_id

MOST_BYTES, MOST_CAPTURE_BYTES = 2**19, 4 * 2**20  # parsed, JSON takes thirty times its size; a capture is not parsed
_MOST_RECORDS = 5000
_CAPTURE = msgspec.json.Decoder(dict[str, msgspec.Raw])
_BY_THEIR_OWN_NAMES = {str(name): FieldSource(path=name) for name in (*VALUE_NAMES, *CURVES)}
_LOOKS_TRIPPED = re.compile(rb'"disconnected"\s*:\s*"?(true|1)', re.IGNORECASE)


@dataclass(slots=True)
class Item:
    """One reading or capture, or what stands in its way."""

    message: bytes
    device_id: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    is_capture: bool = False
    shows_trip: bool = False
    problem: str | None = None  # why nothing of it can be sent
    left_out: dict[str, str] = field(default_factory=dict)  # the values that cannot be sent, and why
    may_hide_trip: bool = False  # in one of those
    is_foreign: bool = False  # its table finds nothing in it, though another may
    lacks_contact: bool = False  # its sender has failed to read that
    lacks: tuple[str, ...] = ()  # the table's paths that it does not have
    has: tuple[str, ...] = ()

    @property
    def time_field(self) -> str:
        return "captured_at" if self.is_capture else "measured_at"

    @property
    def left_out_in_words(self) -> str:
        return "; ".join(f"{name}: {cause}" for name, cause in self.left_out.items())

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
    found = [items for items in by_table if not all(item.is_foreign for item in items)]
    return [item for items in found for item in items] or next(filter(None, by_table), [])


def _read(table: MqttSettings, topic: str, payload: bytes) -> list[Item]:
    """What can be read of a message is kept, even if its end cannot."""
    records, problem = list[Record](), None
    try:
        if table.shape == "json" and b'"channels"' in payload and (capture := _capture(table, topic, payload)):
            return [capture]
        for record in _records(table, topic, payload):
            if len(records) == _MOST_RECORDS:
                records.clear()
                raise ValueError(f"the limit is {_MOST_RECORDS:,} readings in one message")
            records.append(record)
    except (json.JSONDecodeError, msgspec.DecodeError, RecursionError) as error:
        problem = f"not valid JSON: {error}"
    except ValueError as error:
        problem = f"not read as the shape {table.shape}: {error}"
    is_alone = len(records) == 1 and not problem
    items = [_reading(table, topic, each, payload if is_alone else _encoded(table, each)) for each in records]
    # A record without any of the table's values is no fault where its device has others, as with Telegraf's metrics.
    read = {item.device_id for item in items if not item.is_foreign}
    items = [item for item in items if not (item.is_foreign and (table.sends_values_apart or item.device_id in read))]
    if problem:
        unread = Item(payload, is_foreign=True)
        unread.shows_trip = bool(_LOOKS_TRIPPED.search(payload)) and not any(item.shows_trip for item in items)
        _name_device(unread, table, table.device_in(topic))
        unread.problem = problem
        items.append(unread)
    return items


def _records(table: MqttSettings, topic: str, payload: bytes) -> Iterator[Record]:
    if len(payload) > MOST_BYTES:
        raise ValueError(f"it has {len(payload):,} bytes, and the limit is {MOST_BYTES:,}")
    text = text_of(payload, table.encoding)
    if table.shape == "bare":
        yield bare_record(topic, text)
        return
    for document in documents_in(text):
        yield from RECORDS[table.shape](document)


def _encoded(table: MqttSettings, record: Record) -> bytes:
    """A message that holds this record alone."""
    text = json.dumps(record.message or record.whole, ensure_ascii=False, separators=(",", ":"))
    return text.encode(table.encoding, errors="replace")


def _capture(table: MqttSettings, topic: str, payload: bytes) -> Item | None:
    text = payload.strip(b"\0\r\n\t ").removeprefix(b"\xef\xbb\xbf")
    if len(text) > MOST_CAPTURE_BYTES:
        raise ValueError(f"it has {len(text):,} bytes, and the limit for a capture is {MOST_CAPTURE_BYTES:,}")
    may_be_one = text.startswith(b"{") and (not table.fields or b'"sample_rate_hz"' in text)
    parts: dict[str, Any] = _CAPTURE.decode(text) if may_be_one else {}
    if "channels" not in parts or (table.fields and "sample_rate_hz" not in parts):
        return None
    own_id, time = (orjson.loads(bytes(parts.pop(name, b"null"))[:1000]) for name in ("device_id", "captured_at"))
    item = Item(payload, fields=parts, is_capture=True)
    _add_time(item, table, time)
    item.problem = item.left_out_in_words or None  # a wrong time could set it on the wrong side of a repair
    _name_device(item, table, table.device_in(topic) or own_id, own_id)
    return item


def _reading(table: MqttSettings, topic: str, record: Record, message: bytes) -> Item:
    item, mapped = Item(message), {str(name): source for name, source in table.fields.items()}
    device_at, time_at = mapped.pop("device_id", None), mapped.pop("measured_at", None)
    is_as_rest_takes_it = not table.fields and table.shape == "json"
    sources = mapped or _BY_THEIR_OWN_NAMES
    if is_as_rest_takes_it:
        sources = {name: sources[name] for name in record.whole if name in sources}
        unknown = [name[:60] for name in record.whole if name not in (*sources, "device_id", "measured_at")][:20]
        item.left_out, item.may_hide_trip = dict.fromkeys(unknown, "unknown field"), bool(unknown)
    _add_values(item, record, sources)
    _add_time(item, table, record.find(time_at.path) if time_at else record.time)
    if item.fields.keys() - {"measured_at"} != {"u_0_1ma_v"}:  # alone, it may be a part that u_1ma_v will follow
        item.left_out |= leave_out_impossible(item.fields)
    item.may_hide_trip |= "disconnected" in item.left_out
    expected = [source.path for source in table.fields.values() if not source.optional]
    item.has = tuple(filter(record.has, expected))
    item.lacks = tuple(path for path in expected if path not in item.has)
    if item.is_empty and item.left_out and (item.may_hide_trip or not table.sends_values_apart):
        item.problem = item.left_out_in_words
    elif item.is_empty and is_as_rest_takes_it:
        item.problem = "it holds no value"
    elif (
        item.is_empty
        and not any(record.has(each.path) for each in sources.values())
        and not _is_undecoded(table, record)
    ):
        wanted = ", ".join(each.path for each in mapped.values()) or "a reading's fields"
        item.is_foreign = True
        item.problem = f"it has none of {wanted}; it has {', '.join(list(record.values)[:12]) or 'nothing'}"
    _name_device(
        item, table, _device_of(table, topic, record, device_at), record.device if is_as_rest_takes_it else None
    )
    return item


def _is_undecoded(table: MqttSettings, record: Record) -> bool:
    return table.shape == "things-stack" and not record.values


def _device_of(table: MqttSettings, topic: str, record: Record, source: FieldSource | None) -> object:
    if source:
        return record.find(source.path)
    is_stamp = record.is_device_a_stamp and str(record.device) not in table.devices
    return table.device_in(topic) or (table.device_in(topic, "+") if is_stamp else record.device)


def _add_values(item: Item, record: Record, sources: dict[str, FieldSource]) -> None:
    for name, source in sources.items():
        raw = record.find(source.path)
        try:
            if (value := raw if name in CURVES else source.convert(name, raw)) is not None:
                item.fields[name] = value
            elif isinstance(raw, str) and raw.lower() == "nan" and not source.marks_as_missing(raw):
                raise ValueError("NaN is not a number; if it means no value, list it under missing")
        except (ValueError, OverflowError) as error:
            item.left_out[name] = str(error)
    item.shows_trip = item.fields.get("disconnected") is True
    if (contact := sources.get("disconnected")) and "disconnected" not in {*item.fields, *item.left_out}:
        is_marked = contact.missing and contact.marks_as_missing(record.find(contact.path))
        item.lacks_contact = (
            record.has(contact.path) and not is_marked and contact is not _BY_THEIR_OWN_NAMES["disconnected"]
        )


def _add_time(item: Item, table: MqttSettings, raw: object) -> None:
    try:
        if moment := read_time(raw, table.time_unit, table.timezone):
            item.fields[item.time_field] = moment.isoformat()
    except ValueError as error:
        item.left_out[item.time_field] = str(error)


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
