"""Histories that are too long to hold in memory as rows."""

import io
import tempfile
import tracemalloc
from datetime import UTC, datetime

import pytest

from app.errors import Invalid, TooLarge
from app.formats import text
from app.formats.tables import grid, history, stored_rows
from app.formats.tables.history import read_fleet_file
from app.formats.tables.module_histories import modules_in_order
from app.formats.tables.table import TableOptions
from app.schemas.readings import ReadingIn
from app.services.varistors.offline import forecast_file
from app.varistor.reading import Limits

HEADER = "device_id,surge_count,measured_at,alpha\n"


def by_count(counts, devices=50):
    """Sorted by count, so that each device's rows lie all over the file."""
    return HEADER + "".join(f"d{k},{n},2026-04-23T14:30:00Z,{k + 1}.5\n" for n in counts for k in range(devices))


def read(data):
    return read_fleet_file(data.encode() if isinstance(data, str) else data, TableOptions())


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(history, "confined", lambda _limits, _size, reader, *arguments: reader(*arguments))


@pytest.mark.parametrize("step", [1, -1])
def test_rows_on_disk_come_back_by_module_and_leave_no_file(tmp_path, monkeypatch, step):
    (path := tmp_path / "history.csv").write_text(by_count(range(1200)[::step]))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    file = read(path)
    assert not list(tmp_path.glob("*rows*"))
    assert file.readings == 60_000
    [module] = modules_in_order(file)["d7"]
    assert [(row.reading.count, row.reading.alpha) for row in module.rows] == [(n, 8.5) for n in range(1200)]
    assert [row.row for row in module.rows] == list(range(9, 60_002, 50))[::step]


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch, in_this_process):
    monkeypatch.setattr(stored_rows, "_MOST_HELD_BYTES", 2**16)
    monkeypatch.setattr(text, "_BLOCK", 2**14)
    monkeypatch.setattr(history, "SMALL_FILE_BYTES", 0)
    peaks = []
    for counts in (100, 100, 500):  # the first reading also loads libraries
        (path := tmp_path / "history.csv").write_text(by_count(range(counts)))
        tracemalloc.start()
        read(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 10 * 20_000


def test_a_stored_reading_has_every_field_of_the_posted_one():
    sweep = {"voltage_v": [170.0, 174.7, 180.0], "current_a": [1e-4, 3e-4, 1e-3]}
    moment = datetime(2026, 4, 23, 14, 30, 0, 1, UTC)
    posted = ReadingIn(measured_at=moment, sweep=sweep, u_1ma_v=180.0, leakage_ua=0.1 + 0.2, disconnected=False)
    rows = stored_rows.RowStore(None).new_module()
    rows.add(2, posted)
    for name in (*ReadingIn.model_fields, "count"):
        assert getattr(rows[0].reading, name) == getattr(posted, name)


def test_the_last_row_settles_how_the_first_is_read():
    middle = "b;1;2026-01-01;7\n" * 1000
    file = read(f"device_id;surge_count;measured_at;u_1ma_v\na;1;03/04/2026;1.200\n{middle}c;1;23/04/2026;7,5\n")
    first = file.modules["a", None].rows[0].reading
    assert (first.measured_at, first.u_1ma_v) == (datetime(2026, 4, 3, tzinfo=UTC), 1200)


def test_bad_cells_and_bad_rows_are_named_together_in_order():
    with pytest.raises(Invalid, match=r"row 2: alpha: .*\nrow 3: alpha: 'high' is not a number\nrow 4: device_id"):
        read(HEADER + "a,1,,-3\na,2,,high\n,3,,50\n")


def test_a_contradiction_in_an_earlier_module_stops_a_forecast():
    file = read("device_id,module,surge_count,alpha\na,1,0,50\na,1,1,49\na,1,0,40\na,2,0,50\n")
    with pytest.raises(Invalid, match="row 4: surge_count 0 has other values"):
        forecast_file(file, Limits(), None)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\r\n", "\r"])
def test_text_is_the_same_wherever_its_blocks_end(monkeypatch, encoding, line_end):
    monkeypatch.setattr(text, "_BLOCK", 64)
    lines = [*("x" * (1 + n % 70) for n in range(500)), "Köln", ""]
    assert text.decode(line_end.join(lines).encode(encoding)) == "\n".join(lines)


def test_too_many_lines_are_refused_before_any_row_is_read():
    with pytest.raises(TooLarge, match="2,000,000 lines"):
        read(HEADER + "bad,row\n" * grid.MAX_CSV_LINES)


@pytest.mark.parametrize(("start", "mib"), [(HEADER.encode(), 512), (b"PK\x03\x04", 100)])
def test_too_many_bytes_are_refused(tmp_path, start, mib):
    with (path := tmp_path / "large").open("wb") as file:
        file.write(start)
        file.seek(mib * 2**20, io.SEEK_SET)
        file.write(b"\n")
    with pytest.raises(TooLarge, match=f"{mib} MiB"):
        read(path)


def test_too_many_devices_are_refused(monkeypatch, in_this_process):
    monkeypatch.setattr(history, "MAX_MODULES", 49)
    with pytest.raises(TooLarge, match="49 devices or modules"):
        read(by_count([0]))
