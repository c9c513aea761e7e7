import re
import shlex

import numpy as np
import pytest

from app.errors import Invalid
from app.formats.recordings.channel_names import map_channels, obvious_mapping, parse_mapping
from app.formats.recordings.files import read_recording
from app.formats.recordings.recording import Recording
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES, channel_sets
from app.wording import reasons

GENERATOR = "2-VGERA;3-VGERB;4-VGERC;5-VN;6-IGERAN;7-IGERBN;8-IGERCN;9-IGERAT;10-IGERBT;11-IGERCT;12-IN;13-IFD"


def read(header):
    rows = "".join(f"{k / 1000}{f';{k % 3}.5' * len(header.split(';'))}\n" for k in range(9))
    return read_recording({"x.csv": f"1-Time;{header}\n{rows}".encode()})


def named(style, marks):
    return ";".join(style.format(mark, n=n) for n, mark in enumerate(marks.split(), start=9))


def offers(recording, three_phase=True):
    with pytest.raises(Invalid, match="cannot tell which channel") as refusal:
        map_channels(recording, {}, three_phase)
    options = re.findall(r"""(?:--channel (?:"[^"]*"|'[^']*') ?)+""", str(refusal.value))
    return [parse_mapping(shlex.split(each)[1::2]) for each in options]


@pytest.mark.parametrize(
    ("style", "marks", "ours"),
    [
        ("{n}-VGER{}", "A B C", PHASE_VOLTAGES),
        ("{n}-IGER{}T", "A B C", CURRENTS),
        ("U | BusBar-1 | phase: {}", "A B C", PHASE_VOLTAGES),
        ("I | Line-2 | phase: {}", "A B C", CURRENTS),
        ("I{}W", "A B C", CURRENTS),
        ("V{}Y", "AB BC CA", LINE_VOLTAGES),
        ("is{}", "a b c", CURRENTS),
        ("Vinv_{}", "ab bc", LINE_VOLTAGES),
        ("I_load_{}", "a b", CURRENTS),
        ("GridV{}", "a b c", PHASE_VOLTAGES),
        ("Inverter {} (V)", "U-V V-W W-U", LINE_VOLTAGES),
        ("Motor {} [A]", "U V W", CURRENTS),
        ("U{}", "u v w", PHASE_VOLTAGES),
        ("U_{} (V)", "U V W", PHASE_VOLTAGES),
        ("i_motor2_{}", "r s t", CURRENTS),
        ("Netzspannung {}", "L1-L2 L2-L3 L3-L1", LINE_VOLTAGES),
        ("{} Feeder 2 (kA)", "L1 L2 L3", CURRENTS),
        ("UL{}E_bay2", "1 2 3", PHASE_VOLTAGES),
        ("Corriente fase {}", "R S T", CURRENTS),
        ("Feeder {} amps", "R Y B", CURRENTS),
        ("Generator voltage ({})", "A B C", PHASE_VOLTAGES),
        ("I母{}相电压", "A B C", PHASE_VOLTAGES),
        ("1#主变高压侧{0}相电流I{0}", "A B C", CURRENTS),
        ("逆变器{}线电压", "AB BC CA", LINE_VOLTAGES),
        ("Phase {0} voltage (V{0})", "A B C", PHASE_VOLTAGES),
        ("Iabc:{}", "1 2 3", CURRENTS),
        ("Vabc_B1({})", "1 2 3", PHASE_VOLTAGES),
        ("Iabc[{}]", "0 1 2", CURRENTS),
        ("V(pole_{})", "a b c", PHASE_VOLTAGES),
        ("I(Rload{})", "a b c", CURRENTS),
        ("v:BUS{}", "A B C", PHASE_VOLTAGES),
        ("CH{n}: Igrid_{}", "a b c", CURRENTS),
    ],
)
def test_names_that_differ_only_in_the_phase_are_a_set(style, marks, ours):
    names = named(style, marks).split(";")
    for order in (names, names[::-1]):
        assert obvious_mapping(read(";".join([*order, "Speed"]))) == dict(zip(ours, names, strict=False))


def test_a_line_voltage_the_other_way_round_is_inverted():
    assert obvious_mapping(read("Vinv_ab;Vinv_cb")) == {"u_ab": "Vinv_ab", "u_bc": "-Vinv_cb"}


@pytest.mark.parametrize(
    "header",
    [
        *(named(style, "1 2 3") for style in ("CH{} (V)", "CH{} (A)", "Vcell{}", "Ia{}", "Coil{} (A)", "Vdc{}")),
        *(named(style, "A B C") for style in ("Channel {} (V)", "Inverter {}", "INV_{}", "Vibration {}", "IGBT_{}")),
        *(named(style, "A B C") for style in ("Bus I phase {}", "I{}rms", "Vref_{}", "Vgate_{}", "IGER{} (V)")),
        *(named("Igen_{}", "ab bc ca"), named("Gen_I{}", "0 1 2"), named("Gen_I{}", "1 2 3 4 5 6")),
        *("U;V;W", "Ids;Idr;Iqs;Iqr", "Ims;Imr", "Iga;Igb;Igc;Ia", named("I{}W", "A B C A B C")),
    ],
)
def test_doubt_is_a_question(header):
    assert obvious_mapping(read(header)) == {}


def test_sets_of_other_things_do_not_stand_in_the_way():
    header = ";".join(named(style, "a b c") for style in ("Is{}_ref", "Is{}", "P{}", "Vs{}", "Vs{} RMS"))
    assert list(obvious_mapping(read(header)).values()) == ["Vsa", "Vsb", "Vsc", "Isa", "Isb", "Isc"]


@pytest.mark.parametrize("header", ["Ua;Ub;Uc;Isa;Isb;Isc", "Vsa;Vsb;Vsc;Ia;Ib;Ic"])
def test_a_set_joins_names_that_tell_by_themselves(header):
    assert obvious_mapping(read(header)) == dict(zip((*PHASE_VOLTAGES, *CURRENTS), header.split(";"), strict=True))


def test_sets_that_are_left_out_in_doubt_are_named():
    recording = read("Ua;Ub;Uc;Isa;Isb;Isc;Ira;Irb;Irc")
    mapped = map_channels(recording, {})
    assert list(mapped.channels) == list(PHASE_VOLTAGES)
    assert "no currents were used, though the file has Isa, Isb, Isc, Ira, Irb and Irc" in reasons(mapped.notes)[-1]
    assert map_channels(recording, mapped.sources).notes == []


def test_several_sets_are_offered_ready_to_paste():
    recording = read(GENERATOR)
    names = GENERATOR.split(";")
    assert offers(recording) == [
        dict(zip(PHASE_VOLTAGES, names[:3], strict=True)),
        dict(zip(CURRENTS, names[4:7], strict=True)),
        dict(zip(CURRENTS, names[7:10], strict=True)),
    ]
    with pytest.raises(Invalid, match="several sets of currents"):
        map_channels(recording, {})


def test_a_set_of_unknown_quantity_is_offered_as_either():
    assert offers(read("$W;$V;$U")) == [
        {"u_a": "$U", "u_b": "$V", "u_c": "$W"},
        {"i_a": "$U", "i_b": "$V", "i_c": "$W"},
    ]


def test_the_phase_fields_make_sets_of_names_that_are_not_alike():
    names = ["one", "two", "three", "four", "five", "six"]
    phases = dict(zip(names, "BCAABC", strict=True))
    recording = Recording(1000, dict.fromkeys(names, np.zeros(9)), units=dict.fromkeys(names, "A"), phases=phases)
    assert [list(each.values()) for each in offers(recording)] == [["three", "one", "two"], names[3:]]


@pytest.mark.parametrize("three_phase", [True, False])
@pytest.mark.parametrize(
    ("currents", "voltages"),
    [
        ("CH1 (A);CH2 (A)", "CH3 (V);CH4 (V)"),
        ("Iload;Ibatt", "Vload;Vbatt;Vaux"),
        ("Current;Current", "Voltage"),
        ("Ia1;Ib1;Ic1;Ia2;Ib2;Ic2", "Ua1;Ub1;Uc1"),
    ],
)
def test_every_offer_works_and_keeps_currents_from_voltages(currents, voltages, three_phase):
    recording = read(f"{currents};{voltages}")
    offered = offers(recording, three_phase)
    assert {channel[0] for mapping in offered for channel in mapping} == {"u", "i"}
    for mapping in offered:
        channel_sets(map_channels(recording, mapping).channels, three_phase)
        assert all((source.split(" #")[0] in currents) == (ours in CURRENTS) for ours, source in mapping.items())


@pytest.mark.parametrize(
    ("header", "mapping"),
    [
        ("Us;Is;Udc", {"u_a": "Us", "i_a": "Is"}),
        ("Uab;Iline", {"u_ab": "Uab", "i_a": "Iline"}),
        ("Speed;Current", {"i_a": "Current"}),
        ("Ia;Ib;Ic", {"i_a": "Ia", "i_b": "Ib", "i_c": "Ic"}),
        ("Vin;Vout;I", {}),
        ("CH1;CH2", {}),
    ],
)
def test_a_converter_that_may_have_one_phase(header, mapping):
    assert obvious_mapping(read(header), three_phase=False) == mapping
