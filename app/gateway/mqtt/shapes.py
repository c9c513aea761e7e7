"""The shapes in which other gateways and modems wrap their values. A message holds one record or many."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from app.gateway.mqtt.settings import Shape

Document = dict[str, Any]
_GOOD_QUALITY = ("true", "1", "good", "192")  # the last is OPC's
_TIME_STAMP = re.compile(r"(1[5-9]|2[01])\d{8}(\d{3})?", re.ASCII)  # seconds or milliseconds, from 2017 to 2039


@dataclass(frozen=True)
class Record:
    """What one device said at one time."""

    whole: Document
    values: Document
    device: object = None
    time: object = None
    failed: Document = field(default_factory=dict)  # the values that the sender could not read
    message: object = None  # one of the same shape that holds this record alone, if that is not `whole`
    is_device_a_stamp: bool = False  # some modems number their messages where others name themselves

    def find(self, path: str) -> object:
        """Among the values first, and then from the top of the record."""
        if path in self.failed or path.rpartition(".")[2] in self.failed:
            return None
        return found if (found := _follow(self.values, path)) is not None else _follow(self.whole, path)

    def has(self, path: str) -> bool:
        parent, _, last = path.rpartition(".")
        holders = (self.values, self.whole, self.failed, _follow(self.values, parent), _follow(self.whole, parent))
        return any(isinstance(each, dict) and (last in each or path in each) for each in holders)


def _follow(document: object, path: str) -> object:
    """Keys may hold dots themselves. An object in a list is found by its place, or by its `id` or `name`."""
    if isinstance(document, list):
        objects = [each for each in document if isinstance(each, dict)]
        named = {str(each.get("id", each.get("name"))): each for each in objects}
        document = named | {str(place): each for place, each in enumerate(document)}
    if not isinstance(document, dict):
        return None
    if path in document:
        return document[path]
    for place in (place for place, letter in enumerate(path) if letter == "."):
        if path[:place] in document and (found := _follow(document[path[:place]], path[place + 1 :])) is not None:
            return found
    return None


def _object(document: object, path: str = "") -> Document:
    found = _follow(document, path) if path else document
    if not isinstance(found, dict):
        raise ValueError(f"it has no object {path}" if path else "a JSON object was expected")
    return found


def _members(document: object) -> list[Document]:
    """The objects of a list, or the one object. A member that is none fails by itself, and spares the others."""
    if not isinstance(document, list):
        return [_object(document)]
    return [each if isinstance(each, dict) else {"not an object": each} for each in document]


def _json(document: object) -> Iterator[Record]:
    is_batch = isinstance(document, dict) and document.keys() == {"items"}
    for each in _members(_object(document)["items"] if is_batch else document):
        yield Record(each, each, each.get("device_id"), each.get("measured_at"))


def _thingsboard(document: object) -> Iterator[Record]:
    for device, entries in _object(document).items():
        for each in _members(entries):
            values = each["values"] if isinstance(each.get("values"), dict) else each
            yield Record(each, values, device, each.get("ts"), message={device: [each]})


def _telegraf(document: object) -> Iterator[Record]:
    for each in _members(_object(document).get("metrics", document)):
        values = each["fields"] if isinstance(each.get("fields"), dict) else each
        yield Record(each, values, _follow(each, "tags.device_id"), each.get("timestamp"))


def _neuron(document: object) -> Iterator[Record]:
    whole = _object(document)
    failed = _object(whole, "errors") if whole.get("errors") else {}
    yield Record(whole, _object(whole, "values"), whole.get("node"), whole.get("timestamp"), failed)


def _usr(document: object) -> Iterator[Record]:
    parameters = _object(document, "params")
    points = {str(each.get("name")): each for each in _members(parameters.get("r_data"))}
    failed = {name: each["err"] for name, each in points.items() if str(each.get("err", 0)) != "0"}
    values = {name: each.get("value") for name, each in points.items() if name not in failed}
    is_stamp = bool(_TIME_STAMP.fullmatch(str(parameters.get("id"))))
    yield Record(_object(document), values, parameters.get("id"), None, failed, is_device_a_stamp=is_stamp)


def _things_stack(document: object) -> Iterator[Record]:
    """An uplink without a payload is the network's own. One that the formatter has not decoded gives no value."""
    whole, uplink = _object(document), _object(document, "uplink_message")
    if uplink.get("decoded_payload") or uplink.get("frm_payload"):
        values = _object(uplink, "decoded_payload") if uplink.get("decoded_payload") else {}
        yield Record(whole, values, _follow(whole, "end_device_ids.device_id"), whole.get("received_at"))


def _kepware(document: object) -> Iterator[Record]:
    """A list of the tags that have changed. A tag that comes a second time begins the next record."""
    whole, records = _object(document), list[dict[str, Document]]()
    for tag in _members(whole.get("values")):
        if not records or str(tag.get("id")) in records[-1]:
            records.append({})
        records[-1][str(tag.get("id"))] = tag
    for tags in records:
        failed = {name: tag["q"] for name, tag in tags.items() if str(tag.get("q", True)).lower() not in _GOOD_QUALITY}
        values = {name: tag.get("v") for name, tag in tags.items() if name not in failed}
        times = [tag["t"] for tag in tags.values() if isinstance(tag.get("t"), int)]
        own = whole | {"values": list(tags.values())}
        yield Record(own, values, None, max(times, default=whole.get("timestamp")), failed)


def bare_record(topic: str, text: str) -> Record:
    """One value, which goes by its topic and by each of the topic's levels."""
    values = dict.fromkeys((topic, *topic.split("/")), text.strip('"'))
    return Record(values, values)


RECORDS: dict[Shape, Callable[[object], Iterator[Record]]] = {
    "json": _json,
    "thingsboard": _thingsboard,
    "telegraf": _telegraf,
    "neuron": _neuron,
    "usr": _usr,
    "things-stack": _things_stack,
    "kepware": _kepware,
}
