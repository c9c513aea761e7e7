"""Device lists and reading histories: their columns, and their rows as checked values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from app.errors import Invalid
from app.formats.tables.cells import CellKind
from app.formats.tables.columns import near_miss
from app.formats.tables.table import RowErrors, Table, TableOptions, read_table
from app.schemas.base import describe_invalid
from app.schemas.devices import DETAILS, LIMITS, DeviceIn
from app.schemas.readings import ReadingIn
from app.times import now
from app.varistor.identity import counter_of, is_remeasurement, repeats
from app.varistor.reading import Limits, Reading

_READING_COLUMNS: dict[str, CellKind] = dict.fromkeys(ReadingIn.model_fields, "number")
_READING_COLUMNS |= {"surge_count": "integer", "counter_epoch": "integer", "measured_at": "time"}
_READING_COLUMNS |= {"sweep": "json", "disconnected": "flag"}
_DEVICE_COLUMNS: dict[str, CellKind] = dict.fromkeys(("kind", *DETAILS), "text")
_DEVICE_COLUMNS |= dict.fromkeys((*LIMITS, "silent_after_hours"), "number")
_COLUMNS: dict[str, CellKind] = {"device_id": "text", "module": "text", **_READING_COLUMNS, **_DEVICE_COLUMNS}
_COLUMNS |= dict.fromkeys(
    ("alpha", "alpha_new", "alpha_end_of_life", "peak_current_ka", "temperature_c"), "small_number"
)
# Titles that mean a column of ours in other words. Leaving one out would lose what the file is for.
_OTHER_WORDS = {
    "measured_at": r"\b(date|time|datum|zeit)|date\b|time\b|日期|时间",
    "alpha": r"alpha|\balfa|\u03b1|non.?linear|非线性",
    "u_1ma_v": r"[uv].?1.?ma|voltage|电压",
    "leakage_ua": r"leak|leckstrom|漏",
    "peak_current_ka": r"\bpeak|\bka\b|峰值",
    "temperature_c": r"\btemp(\b|er)|温度",
    "disconnected": r"disconnect|\btrip|脱扣",
}


@dataclass(frozen=True)
class HistoryRow:
    row: int
    device_id: str
    module: str | None
    reading: ReadingIn


@dataclass(frozen=True)
class FleetFile:
    devices: dict[str, tuple[int, dict[str, Any]]]  # by id: its first row, and the fields that the file gives
    readings: list[HistoryRow]
    batches: dict[tuple[str, str | None], str]
    columns_left_out: Sequence[str] = ()


@dataclass(frozen=True)
class ModuleHistory:
    device_id: str
    module: str | None
    batch: str
    readings: list[Reading]
    limits: Limits
    seen_from_new: bool
    installed: bool


def read_fleet_file(data: bytes, options: TableOptions) -> FleetFile:
    """A table with `surge_count` is a history, which may also describe its devices; any other is a device list."""
    table = read_table(data, _COLUMNS, "device_id", options)
    is_history = _is_history(table)
    errors, file = RowErrors(), FleetFile({}, [], {}, table.left_out)
    for number, values in table.rows:
        device_id, module = values.get("device_id"), values.get("module")
        if device_id is None:
            errors.add(number, "device_id is empty")
            continue
        given = {name: value for name, value in values.items() if name in _DEVICE_COLUMNS}
        if "kind" in given:
            given["kind"] = given["kind"].lower()
        first_row, known = file.devices.setdefault(device_id, (number, {}))
        try:
            if not given.items() <= known.items():
                DeviceIn.model_validate({"kind": "varistor"} | given)
            if is_history:
                reading = ReadingIn.model_validate({name: values[name] for name in values if name in _READING_COLUMNS})
                file.readings.append(HistoryRow(number, device_id, module, reading))
        except ValidationError as error:
            hint = ", or leave a column out with --ignore-column" * ("only one" in str(error))
            errors.add(number, describe_invalid(error) + hint)
        if "batch" in given:
            file.batches[device_id, module] = given["batch"]
        for name, value in given.items():
            if known.get(name, value) != value and not (is_history and name == "batch"):
                errors.add(
                    number, f"{name} of {device_id} is {value!r}, but {known[name]!r} in or after row {first_row}"
                )
        known |= given
    errors.check()
    return file


def _is_history(table: Table) -> bool:
    reading_columns = [name for name in table.columns if name in _READING_COLUMNS]
    if reading_columns and "surge_count" not in reading_columns:
        raise Invalid(f"a table with {reading_columns[0]} is a history, and needs the column surge_count", "file")
    if len(table.columns) == 1 and table.left_out:
        raise Invalid(
            f"none of {', '.join(table.left_out)} is a known column; they may be {', '.join(_COLUMNS)}", "file"
        )
    for name, words in _OTHER_WORDS.items() if reading_columns else ():
        for title in table.left_out if name not in table.columns else ():
            if re.search(words, title.lower().replace("_", " ")):
                raise near_miss(title, name)
    return bool(reading_columns)


def module_number(label: str | None) -> int | None:
    """A label's place among its device's modules, unless it is rather a serial number or a name."""
    return int(label) if label and label.isdecimal() and len(label) <= 2 and int(label) else None


def rows_by_module(rows: Iterable[HistoryRow]) -> dict[str, dict[str | None, list[HistoryRow]]]:
    """Each device's rows by module, oldest module first: by number, or else by time, or as they appear."""
    devices: dict[str, dict[str | None, list[HistoryRow]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        devices[row.device_id][row.module].append(row)
    for device_id, modules in devices.items():
        if None in modules and len(modules) > 1:
            raise Invalid(
                f"row {modules[None][0].row}: module is empty, but other rows of {device_id} name one", "file"
            )
        counts = [[row.reading.surge_count for row in own] for own in modules.values()]
        if all(each == sorted(each, reverse=True) for each in counts) and any(each[0] > each[-1] for each in counts):
            # Newest first: the upper module is the later, and so is the upper row at one count.
            modules = devices[device_id] = {label: own[::-1] for label, own in reversed(modules.items())}
        if all(label and label.isdecimal() and len(label) <= 2 for label in modules):
            devices[device_id] = dict(sorted(modules.items(), key=lambda item: int(item[0] or 0)))
        elif all(rows[0].reading.measured_at for rows in modules.values()):
            devices[device_id] = dict(sorted(modules.items(), key=lambda item: str(item[1][0].reading.measured_at)))
    return devices


def module_histories(file: FleetFile, limits: Limits) -> Iterator[ModuleHistory]:
    """The file's modules, for use without a database. Identity is as in the service: a repeat counts once."""
    if not file.readings:
        raise Invalid("this is a device list; a history has the columns device_id, surge_count and alpha", "file")
    received_at = now()
    for device_id, modules in rows_by_module(file.readings).items():
        own = replace(limits, **{name: value for name, value in file.devices[device_id][1].items() if name in LIMITS})
        for place, (label, rows) in enumerate(modules.items()):
            readings = _distinct(rows, received_at)
            batch = file.batches.get((device_id, label), "")
            is_replacement = place > 0 or (module_number(label) or 1) > 1
            yield ModuleHistory(device_id, label, batch, readings, own, is_replacement, place == len(modules) - 1)


def _distinct(rows: list[HistoryRow], received_at: int) -> list[Reading]:
    seen: dict[tuple[int, int, int | None], list[tuple[int, Reading]]] = defaultdict(list)
    readings, latest = [], (0, 0)
    for row in rows:
        reading, _ = row.reading.derive(received_at)
        twins = seen[reading.identity]
        if any(repeats(reading, twin) for _, twin in twins):
            continue
        if twins and not is_remeasurement(reading, latest):
            raise Invalid(
                f"row {row.row}: surge_count {reading.surge_count} of {row.device_id} has other values than in row "
                f"{twins[0][0]}; tell them apart by module, counter_epoch or measured_at",
                "file",
            )
        twins.append((row.row, reading))
        readings.append(reading)
        latest = max(latest, counter_of(reading))
    return readings
