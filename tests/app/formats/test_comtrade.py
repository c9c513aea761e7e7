import struct

import numpy as np
import pytest

from app.errors import Invalid, TooLarge
from app.formats.recordings.channel_names import map_channels, obvious_mapping
from app.formats.recordings.files import open_recording, read_recording
from app.wording import reasons

A, B = np.round(100 * np.sin(np.arange(50) / 5), 1), np.round(100 * np.cos(np.arange(50) / 5), 1)
CHANNELS = ("IA,,,A,0.1,0,0,-32767,32767,1,1,P", "IB,,,kA,0.0001,0,0,-32767,32767,1,1,P")


def cfg(kind="ASCII", rates="1\n1000,50", channels=CHANNELS, year=",1999", start="02/01/2026,03:04:05.000000", end="1"):
    lines = [
        f"Süd,unit{year}",
        f"{len(channels)},{len(channels)}A,0D",
        *(f"{k},{each}" for k, each in enumerate(channels, 1)),
    ]
    return "\r\n".join([*lines, "50", rates, start, start, kind, end, "\x1a"]).encode("latin-1")


def dat(kind="ASCII", odd=None, stamps=range(0, 50_000, 1000), columns=(A, B)):
    samples = [[k + 1, stamp, *(round(10 * each[k]) for each in columns)] for k, stamp in enumerate(stamps)]
    if odd is not None:
        samples[9][2] = odd
    if kind == "ASCII":
        return "".join(",".join(map(str, each)) + "\r\n" for each in samples).encode()
    layout = "<II" + {"BINARY": "h", "BINARY32": "i", "FLOAT32": "f"}[kind] * len(columns)
    return b"".join(struct.pack(layout, *each) for each in samples)


def read(header, data=None, **options):
    return read_recording({"r.cfg": header, "r.dat": data or dat()}, **options)


@pytest.mark.parametrize("kind", ["ASCII", "BINARY", "BINARY32", "FLOAT32"])
@pytest.mark.parametrize("rates", ["1\n1000,50", "0\n0,50"])
def test_comtrade(kind, rates, tmp_path):
    (tmp_path / "r.CFG").write_bytes(cfg(kind, rates))
    (tmp_path / "r.dat").write_bytes(dat(kind))
    (tmp_path / "r.cff").write_bytes(
        b"--- file type: CFG ---\n" + cfg(kind, rates) + f"\r\n--- file type: DAT {kind} ---\r\n".encode() + dat(kind)
    )
    for name in ("r.CFG", "r.dat", "r.cff"):
        recording = open_recording(tmp_path / name)
        assert recording.sample_rate_hz == pytest.approx(1000)
        np.testing.assert_allclose([recording.channels["IA"], recording.channels["IB"]], [A, B], atol=1e-6)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"r.cfg": cfg("BINARY")}, "r.dat is missing"),
        ({"r.dat": dat("BINARY")}, "cfg file is missing"),
        ({"r.dat": dat("ASCII")}, "cfg file is missing"),
        ({"r.cfg": cfg("BINARY"), "r.dat": dat("BINARY")[:240]}, "20 of the 50 samples"),
        ({"r.cfg": cfg("BINARY", "1\n1000,9999999999"), "r.dat": b""}, "limit"),
        ({"r.cfg": cfg("BINARY", "1\n1000,0"), "r.dat": b""}, "states 0 samples"),
        ({"r.cfg": cfg("BINARY", "0\n0,0"), "r.dat": dat("BINARY")}, "states 0 samples"),
        ({"r.cfg": cfg(), "other.dat": dat()}, "not one record"),
        ({"r.cfg": cfg(), "r.dat": dat(columns=(A, B, A))}, "row 1 has 5 fields, and the cfg has 4"),
        ({"r.cfg": cfg(rates="1\n1000,30"), "r.dat": dat()}, "holds 50 samples, and the cfg states 30"),
        ({"r.cfg": cfg("BINARY"), "r.dat": dat("BINARY", columns=(A, B, A))[:600]}, "not numbered in order"),
        ({"r.cfg": cfg("BINARY", "1\n1000,30"), "r.dat": dat("BINARY")}, "does not belong"),
        ({"r.cfg": b"nonsense", "r.dat": b""}, "not a valid COMTRADE"),
    ],
)
def test_bad_comtrade(files, message):
    with pytest.raises((Invalid, TooLarge), match=message):
        read_recording(files)


def test_a_given_rate_must_agree():
    with pytest.raises(Invalid, match="the file itself has 1000"):
        read(cfg(), sample_rate_hz=2000)


def test_secondary_values_become_primary_ones():
    recording = read(cfg(channels=(CHANNELS[0], "IB,,,A,0.0005,0,0,-32767,32767,1000,5,s")))
    np.testing.assert_allclose(recording.channels["IB"], B)


def test_skew_is_taken_out():
    recording = read(cfg(channels=(CHANNELS[0], "IB,,,A,0.1,0,1000,-32767,32767,1,1,P")))
    np.testing.assert_allclose(recording.channels["IB"][1:], B[:-1])


@pytest.mark.parametrize(
    ("names", "phases", "unit", "mapping"),
    [
        (("Current", "Current"), "CA", "A", {"i_c": "Current", "i_a": "Current #2"}),
        (("X1", "X2"), ("BC", "AB"), "kV", {"u_bc": "X1", "u_ab": "X2"}),
        (("Uab", "Ubc"), "AB", "V", {"u_ab": "Uab", "u_bc": "Ubc"}),
        (("Ia", "Ib"), "11", "A", {"i_a": "Ia", "i_b": "Ib"}),
        (("I1", "I2"), "BA", "A", {}),
    ],
)
def test_the_phase_field(names, phases, unit, mapping):
    channels = [f"{name},{phase},,{unit},1,0,0,-32767,32767,1,1,P" for name, phase in zip(names, phases, strict=True)]
    assert obvious_mapping(read(cfg(channels=channels))) == mapping


@pytest.mark.parametrize(
    ("year", "kind", "raw", "is_missing"),
    [
        *(("", "ASCII", 999_999, True), (",1999", "ASCII", 99_999, True), (",2013", "ASCII", "", True)),
        *((",2013", "ASCII", 99_999, True), ("", "BINARY", -1, False), (",1999", "BINARY", -1, False)),
        *(
            (",1999", "BINARY", -(2**15), True),
            (",2013", "BINARY32", -(2**31), True),
            (",2013", "FLOAT32", np.nan, True),
        ),
    ],
)
def test_each_revisions_missing_value(year, kind, raw, is_missing):
    mapped = map_channels(read(cfg(kind, year=year), dat(kind, odd=raw)), {})
    assert mapped.channels["i_a"][9] == pytest.approx(A[9] if is_missing else -0.1, abs=2)
    assert ("first at sample 10" in reasons(mapped.notes)[0]) == is_missing


def test_since_2013_99999_is_a_value_where_the_range_allows():
    channels = ("IA,,,A,1,0,0,-999999,999999,1,1,P", CHANNELS[1])
    assert read(cfg(year=",2013", channels=channels), dat(odd=99_999)).channels["IA"][9] == 99_999


@pytest.mark.parametrize("rates", ["2\n1000,30\n50,50", "0\n0,50"])
def test_a_slow_tail_is_left_out_and_named(rates):
    recording = read(cfg(rates=rates), dat(stamps=[*range(0, 30_000, 1000), *range(49_000, 449_000, 20_000)]))
    np.testing.assert_allclose(recording.channels["IA"], A[:30])
    assert recording.sample_rate_hz == 1000 and "only samples 1 to 30" in reasons(recording.notes)[0]


def test_a_slower_part_that_is_fast_enough_is_kept():
    times = np.append(np.arange(30) / 4000, 29 / 4000 + np.arange(1, 21) / 2000)
    recording = read(cfg(rates="2\n4000,30\n2000,50"), dat(columns=(100 * np.sin(314 * times), B)))
    assert (recording.sample_rate_hz, recording.samples, recording.notes) == (2000, 35, ())
    np.testing.assert_allclose(recording.channels["IA"][1:], 100 * np.sin(314 * np.arange(1, 35) / 2000), atol=1)


@pytest.mark.parametrize(
    ("header", "start"),
    [
        (cfg(), "2026-01-02T03:04:05"),
        (cfg(year="", start="02/01/26,03:04:05"), "2026-02-01T03:04:05"),
        (cfg(year=",2013", end="1\n-5h30,-5h30\n0,0"), "2026-01-02T03:04:05-05:30"),
        (cfg(year=",2013", end="1\n0,0\nF,0"), None),
        (cfg(start="09/44/2025,15:44:15.1"), None),
        (cfg(start=","), None),
        (cfg(year=",2013", start="01/01/0001,00:00:00", end="1\n+8,+8"), None),
    ],
    ids=range(7),
)
def test_the_start_time(header, start):
    view = read(header).view()
    assert view.get("started_at") == start
    assert ("not used" in " ".join(view.get("notes", []))) == (start is None)
