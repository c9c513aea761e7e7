"""Real frames over sockets and a pseudo-terminal."""

import asyncio
import json
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest
from pymodbus import FramerType
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from app.errors import Invalid
from app.gateway.modbus.changes import Changes
from app.gateway.modbus.dial_in import listeners_for
from app.gateway.modbus.link import ModbusLink
from app.gateway.modbus.profiles import Point, decode
from app.gateway.probe import Probe
from app.times import SECOND
from benchmarks.rig import free_port
from tests.support import eventually
from training.units import SimulatedBus

COUNT, TEMPERATURE, CONTACT = 0x69, 0x6C, 0x201


class Station:
    def __init__(self, bus, loaded, spool, place=0, listeners=None):
        self.bus, self.loaded, self.spool, self.place, self.listeners = bus, loaded, spool, place, listeners or {}
        self.restart()

    def restart(self):
        self.link = ModbusLink(self.loaded.modbus[self.place], self.loaded.profiles, self.spool, self.listeners)

    def kuanyong(self, unit=1, count=7, degrees=25, contact=1):
        for address, word in {COUNT: count, TEMPERATURE: 1000 + round(10 * degrees), CONTACT: contact}.items():
            self.bus.set(unit, "holding", address, word)

    def poll(self, rounds=1, idle_s=0.0):
        """The readings that these rounds put in the spool, without their times."""
        for _ in range(rounds):
            self.link.poll_round(time.monotonic() + idle_s)
        with self.spool.writing() as session:
            session.remove(entries := session.oldest("queued", 1000))
        return [
            {key: value for key, value in json.loads(each.body).items() if key != "measured_at"} for each in entries
        ]


@pytest.fixture
def station(load, spool):
    with ExitStack() as stack:

        def make(framing="tcp", units=({"unit": 1},), more="timeout_s = 0.2", latency_s=0):
            bus = stack.enter_context(SimulatedBus(framing, latency_s))
            entries = [{"device_id": f"u{each['unit']}", "profile": "kuanyong"} | each for each in units]
            listed = ", ".join("{%s}" % ", ".join(f"{k} = {v!r}" for k, v in each.items()) for each in entries)  # noqa: UP031
            made = Station(
                bus, load(f'[[modbus]]\nurl = "{bus.url}"\nevery_s = 0.001\nunits = [{listed}]\n{more}'), spool
            )
            stack.callback(lambda: made.link.close())
            return made

        yield make


def reading(count=7, degrees=25.0, tripped=False, device="u1"):
    return {"device_id": device, "surge_count": count, "temperature_c": degrees, "disconnected": tripped}


@pytest.mark.parametrize(
    ("name", "point", "words", "expected"),
    [
        ("alpha", {"type": "f32"}, [0x4226, 0x6666], 41.6),
        ("alpha", {"type": "f32", "order": "CDAB"}, [0x6666, 0x4226], 41.6),
        ("alpha", {"type": "f32", "order": "BADC"}, [0x2642, 0x6666], 41.6),
        ("alpha", {"type": "f32", "order": "DCBA"}, [0x6666, 0x2642], 41.6),
        ("alpha", {"type": "f64"}, [0x4044, 0xC000, 0, 0], 41.5),
        ("surge_count", {"type": "u32"}, [1, 2], 65538),
        ("surge_count", {"type": "u64", "order": "CDAB"}, [9, 0, 0, 0], 9),
        ("surge_count", {"type": "bcd16"}, [0x0019], 19),
        ("surge_count", {"type": "bcd16", "byte": "high"}, [0x19FF], 19),
        ("surge_count", {"type": "bcd32", "order": "CDAB"}, [0x0042, 0x0001], 10042),
        ("surge_count", {"type": "bcd16"}, [0x001A], "not binary-coded decimal"),
        ("surge_count", {"type": "split32"}, [1, 0], 10000),
        ("surge_count", {"type": "split32"}, [0, 10000], "check the order"),
        ("temperature_c", {"type": "sm16", "scale": 0.1}, [0x807B], -12.3),
        ("temperature_c", {"type": "sm16", "byte": "low"}, [0x0085], -5),
        ("temperature_c", {"type": "sm32"}, [0, 21], 21),
        ("disconnected", {"tripped": [0xFFFF], "healthy": [0]}, [0xFFFF], True),
        ("surge_count", {"byte": "high"}, [0xFE01], 254),
        ("surge_count", {"byte": "low", "missing": [0xFF]}, [0x01FF], None),
        ("temperature_c", {"type": "s16", "scale": 0.1}, [0xFF85], -12.3),
        ("temperature_c", {"type": "s32", "scale": 0.01}, [0xFFFF, 0xFF38], -2),
        ("temperature_c", {"type": "s16", "missing": [0x8000]}, [0x8000], None),
        ("temperature_c", {"type": "s16", "missing": [-1]}, [0xFFFF], None),
        ("temperature_c", {"type": "f32"}, [0x7FC0, 0], None),
        ("disconnected", {"bit": 1}, [0b10], True),
        ("disconnected", {"bit": 0, "invert": True}, [0b11], False),
        ("disconnected", {"bit": 0, "missing": [0xFFFF]}, [0xFFFF], None),
        ("disconnected", {"tripped": [2, 3], "healthy": [1]}, [1], False),
        ("disconnected", {"tripped": ["2"], "healthy": [1]}, [2], True),
        ("disconnected", {"tripped": [2], "healthy": [1]}, [0], "neither among"),
        ("passed", {}, [1], True),
        ("passed", {"bit": 2, "invert": True}, [0b100], False),
        ("passed", {"tripped": [2], "healthy": [1], "missing": [0]}, [2], False),
        ("passed", {"tripped": [2], "healthy": [1], "missing": [0]}, [0], None),
        ("u_1ma_negative_v", {"type": "s16"}, [0xFDDE], -546),
        ("sparkover_v", {"scale": 0.1}, [6015], 601.5),
        ("disconnected", {}, [0xFF00], "neither 0 nor 1"),
        ("surge_count", {"type": "f32"}, [0, 0x4041], "too small to be true"),
        ("temperature_c", {}, [0x7FFF], "32767 is refused"),
    ],
)
def test_registers_decode(name, point, words, expected):
    point = Point(table="holding", address=0, **point)
    found = decode({name: point}, dict(zip(point.cells, words, strict=True)))
    if isinstance(expected, str):
        assert expected in found.problems[name] and not found.values
    else:
        assert (found.values.get(name), found.problems) == (expected, {})


@pytest.mark.parametrize("framing", ["tcp", "rtu-over-tcp", "serial"])
def test_the_example_profiles_on_each_kind_of_link(station, framing):
    modules = [{"unit": 3, "device_id": f"m{k}", "profile": "zhongpu-zhonghe", "address_offset": 2 * k} for k in (0, 1)]
    others = [{"unit": 2, "profile": "leixun"}, {"unit": 4, "profile": "eaton-power-xpert"}]
    each = station(framing, [{"unit": 1}, *modules, *others])
    each.bus.echoes = framing == "serial"
    each.kuanyong(degrees=-5.5, contact=0)
    each.bus.set(3, "input", 0, 215, 0x0301, 0xFFCE, 0xFE00)
    for address, words in {0: (0x0000, 0x803E), 6: (0x0000, 0xFC41), 12: (0x0000, 0x4041)}.items():
        each.bus.set(2, "holding", address, *words)
    each.bus.set(2, "discrete", 3, 0)
    each.bus.set(4, "holding", 12269, 1, 5)
    assert each.poll(2) == [
        reading(7, -5.5, True),
        reading(3, 21.5, False, "m0"),
        reading(254, -5.0, True, "m1"),
        reading(12, 31.5, False, "u2") | {"online_leakage_ua": 250.0},
        {"device_id": "u4", "surge_count": 65541},
    ]
    assert {request.function for request in each.bus.requests} == {2, 3, 4}
    assert {request[2:] for request in each.bus.requests if request.unit == 3} == {(0, 4)}


@pytest.mark.parametrize(("scheme", "framer"), [("tcp", FramerType.SOCKET), ("rtu-over-tcp", FramerType.RTU)])
def test_against_a_server_written_elsewhere(load, spool, scheme, framer):
    port, loop = free_port(), asyncio.new_event_loop()
    words = {COUNT: 7, TEMPERATURE: 1250, CONTACT: 1}
    device = SimDevice(
        1, [SimData(address, values=word, datatype=DataType.REGISTERS) for address, word in words.items()]
    )

    async def serve():
        server = ModbusTcpServer(device, framer=framer, address=("127.0.0.1", port))
        await server.serve_forever(background=True)
        return server

    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(serve(), loop).result(10)
    units = 'units = [{ unit = 1, device_id = "u1", profile = "kuanyong" }]'
    each = Station(None, load(f'[[modbus]]\nurl = "{scheme}://127.0.0.1:{port}"\n{units}'), spool)
    assert each.poll() == [reading()]
    asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result(10)
    loop.call_soon_threadsafe(loop.stop)
    each.link.stopping.wait = lambda _: True
    each.link.step()
    assert "cannot be reached" in each.link.trouble


def test_it_sends_on_news_alone_and_remembers_over_a_restart(station):
    each = station()
    each.kuanyong()
    assert each.poll(3) == [reading()]
    for change, expected in [
        ({"degrees": 26}, []),
        ({"count": 8}, [reading(8)]),
        ({"count": 8, "degrees": 29}, [reading(8, 29.0)]),
        ({"count": 8, "degrees": 29, "contact": 0}, [reading(8, 29.0, True)]),
    ]:
        each.kuanyong(**change)
        assert each.poll(2) == expected
    each.link.close()
    each.restart()
    assert each.poll(2) == []


def test_a_heartbeat_carries_no_old_peak_and_noise_is_rationed():
    point = Point(table="input", address=0)
    changes = Changes(dict.fromkeys(("surge_count", "peak_current_ka", "temperature_c"), point), 3600, None)

    def poll(second, **values):
        return changes.confirm(values, values, (10**9 + second) * SECOND)

    assert poll(0, surge_count=1, peak_current_ka=5) == {"surge_count": 1, "peak_current_ka": 5}
    assert poll(3599, surge_count=1, peak_current_ka=5) is None
    assert poll(3600, surge_count=1, peak_current_ka=5) == {"surge_count": 1}
    assert poll(3601, surge_count=2, peak_current_ka=5) == {"surge_count": 2, "peak_current_ka": 5}
    assert poll(3602, surge_count=2, peak_current_ka=9) == {"surge_count": 2, "peak_current_ka": 9}
    assert sum(bool(poll(4000 + 5 * k, temperature_c=20 + 10 * (k % 2))) for k in range(720)) < 30


@pytest.mark.parametrize("odd", [0, 3, 9, 0xFFFF])
def test_one_odd_answer_is_no_reset_and_no_surge(station, odd):
    each = station()
    each.kuanyong()
    each.poll()
    once = [bytes([3, 2]) + odd.to_bytes(2)]
    each.bus.meddle = lambda request, answer: once.pop() if once and request.address == COUNT else answer
    assert each.poll(4) == [] and not once


def test_zeros_from_a_restarting_unit_are_no_trip_but_a_lasting_reset_is_sent(station):
    each = station()
    each.kuanyong()
    each.poll()
    each.kuanyong(count=0, contact=0)
    assert each.poll(2) == []
    each.kuanyong()
    assert each.poll(2) == []
    each.kuanyong(count=0)
    assert each.poll(3) == [reading(0)]


def test_a_failed_read_is_no_value_and_does_not_hide_a_trip(station):
    each = station()
    each.kuanyong(contact=0)
    del each.bus.cells[1]["holding", TEMPERATURE]
    assert each.poll() == [{"device_id": "u1", "surge_count": 7, "disconnected": True}]
    assert "temperature_c: the unit has no such address" in each.link.device_troubles["u1"]


@pytest.mark.parametrize("address", [COUNT, TEMPERATURE])
def test_silence_about_one_address_does_not_hide_a_trip(station, address):
    each = station("rtu-over-tcp", more="timeout_s = 0.05")
    each.kuanyong(contact=0)
    each.bus.meddle = lambda request, answer: None if request.address == address else answer
    (sent,) = eventually(lambda: each.poll(idle_s=1), 10)
    assert sent["disconnected"] and len(sent) == 3


def test_a_missing_module_does_not_cost_its_neighbour(station):
    each = station(
        units=[{"unit": 1, "device_id": f"m{k}", "profile": "zhongpu-zhonghe", "address_offset": 2 * k} for k in (0, 1)]
    )
    each.bus.set(1, "input", 0, 215, 0x0301)
    assert each.poll() == [reading(3, 21.5, False, "m0")]
    assert list(each.link.device_troubles) == ["m1"]


@pytest.mark.parametrize("framing", ["tcp", "rtu-over-tcp", "serial"])
def test_a_late_answer_is_not_taken_for_the_next_requests(station, framing):
    each = station(framing, more="timeout_s = 0.1", latency_s=0.01)
    each.kuanyong()
    each.poll()
    late = [0.15]
    each.bus.meddle = lambda request, answer: (
        time.sleep(late.pop() if late and request.address == TEMPERATURE else 0) or answer
    )
    assert each.poll(6, idle_s=1) == [] and not late
    each.kuanyong(count=8)
    assert eventually(lambda: each.poll(idle_s=1), 10) == [reading(8)]


def test_a_short_answer_is_no_value(station):
    each = station(units=[{"unit": 1, "profile": "eaton-power-xpert"}])
    each.bus.set(1, "holding", 12269, 0, 5)
    each.bus.meddle = lambda _, answer: bytes([3, 2]) + answer[2:4]
    assert each.poll(2) == []
    assert "2 bytes, not 4" in each.link.device_troubles["u1"]


def test_dead_units_are_asked_seldom_and_come_back(station):
    each = station(units=[{"unit": unit} for unit in range(1, 7)], more="timeout_s = 0.15")
    for unit in (1, 3, 5):
        each.kuanyong(unit)
    assert len(each.poll(2)) == 3 and set(each.link.device_troubles) == {"u2", "u4", "u6"}
    each.bus.requests.clear()
    each.poll(20)
    assert sum(request.unit % 2 == 0 for request in each.bus.requests) <= 3 and each.link.trouble is None
    each.kuanyong(4)
    assert eventually(lambda: each.poll(idle_s=1), 10) == [reading(device="u4")]
    assert "u4" not in each.link.device_troubles


def test_the_probe_shows_raw_and_decoded_and_counts_problems(station):
    each, lines = station(units=[{"unit": 1, "profile": "eaton-power-xpert"}, {"unit": 2}], more="timeout_s = 0.1"), []
    each.bus.set(1, "holding", 12269, 5, 0)
    probe = Probe(lines.append)
    probe.run(each.loaded, 0)
    assert "0005 0000  327680  (raw in other orders: CDAB 5," in lines[2]
    assert "unit 2, u2: no answer" in lines[3] and probe.problems == 1


def test_a_new_units_zeros_are_no_trip_at_once(station):
    each = station()
    each.kuanyong(count=0)
    each.poll()
    each.kuanyong(count=0, degrees=-100, contact=0)
    assert each.poll(2) == []


def test_a_bridge_that_hangs_up_over_one_unit_costs_no_other(station):
    def hang_up(request, answer):
        if request.unit == 1:
            raise ConnectionResetError
        return answer

    each = station(units=[{"unit": 1}, {"unit": 2}])
    each.kuanyong(1)
    each.kuanyong(2)
    each.bus.meddle = hang_up
    assert each.poll(2) == [reading(device="u2")] and "the link broke" in each.link.device_troubles["u1"]


def test_the_next_poll_confirms_where_a_second_read_fails(station):
    each = station(units=[{"unit": 1, "profile": "zhongpu-zhonghe"}], more="timeout_s = 0.05")
    each.bus.set(1, "input", 0, 215, 0x0300)
    each.bus.meddle = lambda _, answer: answer if len(each.bus.requests) % 2 else None
    assert each.poll(2) == [reading(3, 21.5, True)]


def test_a_heartbeat_does_not_repeat_a_verdict():
    changes = Changes({}, 3600, None)
    polls = [{"surge_count": 1, "passed": passed} for passed in (True, True, False)]
    sent = [changes.confirm(values, values, (10**9 + 3600 * k) * SECOND) for k, values in enumerate(polls)]
    assert sent == [polls[0], {"surge_count": 1}, polls[2]]


def test_a_surges_values_go_together_and_only_when_they_are_news():
    first, second = ({"polarity": 1, "specific_energy_a2s": each} for each in (900, 25_000))
    changes = Changes(dict.fromkeys(("surge_count", *first), Point(table="input", address=0)), 3600, None)
    polls = [{"surge_count": count, **values} for count, values in ((1, first), (1, first), (1, second), (2, second))]
    told = [changes.confirm(each, each, (10**9 + 3600 * hour) * SECOND) for hour, each in enumerate(polls)]
    assert told == [polls[0], {"surge_count": 1}, *polls[2:]]


def test_a_peak_is_not_paired_with_the_count_before_it():
    changes = Changes({}, 3600, None)
    assert (
        changes.confirm({"surge_count": 7, "peak_current_ka": 30}, {"surge_count": 8, "peak_current_ka": 30}, 1) is None
    )


@pytest.mark.parametrize("profile", ["kuanyong-bit-1", "leixun", "eaton-power-xpert", "zhongpu-zhonghe"])
def test_a_unit_that_answers_all_ones_gives_no_value_however_long(station, profile):
    each = station(units=[{"unit": 1, "profile": profile}])
    each.bus.cells[1] = {
        cell: 1 if cell[0] == "discrete" else 0xFFFF
        for point in each.loaded.profiles[profile].values()
        for cell in point.cells
    }
    assert each.poll(8) == [] and "all ones" in each.link.device_troubles["u1"]


@pytest.mark.parametrize("missing", [[], [0xFFFF]])
def test_a_trip_beside_one_register_of_all_ones_is_sent(missing):
    profile = {
        "temperature_c": Point(table="holding", address=0, type="s16", missing=missing),
        "disconnected": Point(table="discrete", address=0),
    }
    assert decode(profile, {("holding", 0): 0xFFFF, ("discrete", 0): 1}).values["disconnected"]


@pytest.mark.parametrize("names", [["surge_count"], ["surge_count", "temperature_c"]])
def test_a_set_bit_beside_registers_of_all_ones_is_no_trip(names):
    missing = [0xFFFF] * (len(names) > 1)
    profile = {name: Point(table="holding", address=k, missing=missing) for k, name in enumerate(names)}
    cells = {("holding", 0): 0xFFFF, ("holding", 1): 0xFFFF, ("discrete", 0): 1}
    found = decode(profile | {"disconnected": Point(table="discrete", address=0)}, cells)
    assert found.values == {} and "all ones" in found.problems["disconnected"]


def test_a_busy_contact_is_asked_again_and_never_reads_as_closed(station):
    each, busy = station(), [1]
    each.kuanyong(contact=0)
    each.bus.meddle = lambda request, answer: (
        bytes([0x83, 6]) if request.address == CONTACT and busy and busy.pop() else answer
    )
    assert each.poll() == [reading(tripped=True)]
    busy += [1] * 99
    each.kuanyong(count=8, contact=0)
    assert each.poll() == [{"device_id": "u1", "surge_count": 8, "temperature_c": 25.0}]


@pytest.mark.parametrize("framing", ["tcp", "rtu-over-tcp"])
@pytest.mark.parametrize("quirk", ["slow to connect", "needs a gap", "both", "sleeps", "dozes off at once"])
def test_a_units_quirks_need_no_setting(station, framing, quirk):
    """All times are a fifth of the real ones, as is the time-out."""
    each, answered_at, asked_at = station(framing), [0.0], [0.0]

    def meddle(_request, answer):
        moment, asked_before = time.monotonic(), asked_at[0]
        asked_at[0] = moment
        is_deaf = {
            "slow to connect": moment < each.bus.connected_at + 1,
            "needs a gap": moment < answered_at[0] + 0.06,
            "both": moment < max(each.bus.connected_at + 1.5, answered_at[0] + 0.06),
            "sleeps": moment > asked_before + 0.3,
            "dozes off at once": moment > asked_before + 0.1,
        }[quirk]
        answered_at[0] = answered_at[0] if is_deaf else moment
        return None if is_deaf else answer

    each.bus.meddle = meddle
    each.kuanyong(contact=0)
    assert eventually(lambda: each.poll(idle_s=1), 30) == [reading(tripped=True)]


@pytest.mark.parametrize(("ids", "place"), [("transaction", 1), ("unit", 6)])
def test_an_answer_with_another_id_is_named_and_can_be_allowed(station, ids, place):
    for more in ("", f'ignore_ids = ["{ids}"]'):
        each = station(more=f"timeout_s = 0.1\n{more}")
        each.bus.meddle_with_frame = lambda frame: frame[:place] + b"\xff" + frame[place + 1 :]
        each.kuanyong()
        assert each.poll(2) == [reading()] * bool(more)
        assert more or (f'ignore_ids = ["{ids}"]' in each.link.trouble and "baud" not in each.link.trouble)


def dialled(port, unit, registration):
    units = f'units = [{{ unit = 1, device_id = "{unit}", profile = "kuanyong" }}]'
    return f'[[modbus]]\nurl = "rtu-over-tcp-listen://127.0.0.1:{port}"\n{registration}\n{units}\n'


def test_modems_dial_in_and_only_known_registrations_are_polled(load, spool):
    port = free_port()
    loaded = load(dialled(port, "u1", 'registration = "SN1"') + dialled(port, "u2", 'registration_hex = "00 A1"'))
    listeners = listeners_for(loaded.modbus)
    first, second = (Station(None, loaded, spool, place, listeners) for place in (0, 1))
    (listener,) = listeners.values()
    listener.start()

    def heard(station):
        with suppress(ConnectionError):
            return station.poll(idle_s=1)

    with ExitStack() as stack:
        stack.callback(listener.stopping.set)
        with socket.create_connection(("127.0.0.1", port), timeout=10) as stranger:
            stranger.sendall(b"SN12")
            assert stranger.recv(1) == b""
        with pytest.raises(ConnectionError, match=r"has not dialled in.*127\.0\.0\.1 with '<known>2'"):
            first.poll()
        for station, name, packet, count in (
            (first, "u1", b"SN1\r\n", 7),
            (second, "u2", b"\0\xa1", 3),
            (first, "u1", b"SN1", 8),
        ):
            station.bus = SimulatedBus("rtu-over-tcp")
            station.bus.meddle_with_frame = lambda frame: b"ping" + frame
            station.kuanyong(count=count)
            station.bus.dial(port, packet)
            stack.enter_context(station.bus)
            assert eventually(lambda station=station: heard(station), 10) == [reading(count, device=name)]
        assert "SN1" not in first.link.name != second.link.name
        with pytest.raises(Invalid, match="cannot listen on"):
            listeners_for(loaded.modbus)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (dialled(9001, "u1", ""), "needs registration"),
        (dialled(9001, "u1", 'registration = "A"').replace("-listen", ""), "no other url takes one"),
        (
            dialled(9001, "u1", 'registration = "A"') + dialled(9001, "u2", 'registration_hex = "41"'),
            "an earlier table has it",
        ),
    ],
)
def test_the_gateway_listens_only_for_a_registration_that_names_one_link(load, text, cause):
    with pytest.raises(Invalid, match=cause):
        load(text)
