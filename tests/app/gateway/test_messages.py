"""Messages, from their shapes into the spool."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.gateway.combining import combined
from app.gateway.mqtt.clocks import read_time
from app.gateway.mqtt.link import MqttLink
from app.gateway.mqtt.messages import read_message
from app.gateway.mqtt.stamps import Arrival
from app.times import SECOND, iso, now

TABLE = '[[mqtt]]\nurl = "mqtt://127.0.0.1:9"\n'
BY_TOPIC, ANY = TABLE + 'topic = "spd/{device_id}"\n', TABLE + 'topic = "#"\n'
FIELDS = 'fields = { surge_count = "n", temperature_c = { path = "t", scale = 0.1, missing = [32767] } }\n'
S, ISO = 1784000000, "2026-07-14T03:33:20+00:00"
TIMED = {"surge_count": 3, "temperature_c": 21.5, "measured_at": ISO}
RESULTS = {"u_1ma_negative_v": -546, "sparkover_v": 600, "passed": False}
TRIP_WITH_MILLIAMPS = {"disconnected": True, "sweep": {"voltage_v": [585, 602, 620], "current_a": [0.1, 0.3, 1]}}
N_T = {"n": 3, "t": 215}


def encoded(payload):
    return payload if isinstance(payload, bytes) else json.dumps(payload).encode()


@pytest.mark.parametrize(
    ("table", "payload", "expected"),
    [
        (BY_TOPIC, TIMED | {"measured_at": S}, [("a", TIMED)]),
        (BY_TOPIC, b"\xef\xbb\xbf" + encoded(TIMED) + b"\r\n\0", [("a", TIMED)]),
        (BY_TOPIC, TIMED | RESULTS, [("a", TIMED | RESULTS)]),
        (BY_TOPIC, TIMED | TRIP_WITH_MILLIAMPS, [("a", TIMED | TRIP_WITH_MILLIAMPS)]),
        (ANY, {"items": [TIMED | {"device_id": "x"}]}, [("x", TIMED)]),
        (
            ANY + 'fields = { device_id = "d.0", surge_count = "v.n.1" }',
            {"d": [7], "v": {"n.1": "3"}},
            [("7", {"surge_count": 3})],
        ),
        (
            ANY + FIELDS + 'shape = "thingsboard"\ndevice_prefix = "l."\ndevices = { "Dev A" = "l.a" }',
            {"Dev A": [{"ts": S * 1000, "values": N_T}, {"n": 4}], "B": [{"ts": S * 1000, "values": N_T}]},
            [("l.a", TIMED), ("l.a", {"surge_count": 4}), ("l.B", TIMED)],
        ),
        (
            BY_TOPIC + FIELDS + 'shape = "telegraf"',
            {"name": "spd", "tags": {}, "fields": N_T, "timestamp": S},
            [("a", TIMED)],
        ),
        (
            ANY + 'shape = "telegraf"\nfields = { device_id = "tags.slot", surge_count = "fields.n" }',
            {"metrics": [{"tags": {"slot": "x"}, "fields": N_T, "timestamp": S * 10**9}]},
            [("x", {"surge_count": 3, "measured_at": ISO})],
        ),
        (
            ANY + FIELDS + 'shape = "neuron"',
            {"timestamp": S * 1000, "node": "x", "values": {"n": 3, "t": 0}, "errors": {"t": 3002}},
            [("x", {"surge_count": 3, "measured_at": ISO})],
        ),
        (
            ANY + FIELDS + 'shape = "usr"',
            {
                "params": {
                    "id": "x",
                    "r_data": [{"name": "n", "value": "0", "err": "1"}, {"name": "t", "value": "215", "err": "0"}],
                }
            },
            [("x", {"temperature_c": 21.5})],
        ),
        (
            ANY + FIELDS + 'shape = "things-stack"',
            {
                "end_device_ids": {"device_id": "x"},
                "received_at": "2026-07-14T03:33:20.000000123Z",
                "uplink_message": {"decoded_payload": N_T},
            },
            [("x", TIMED)],
        ),
        (BY_TOPIC + FIELDS, {"n": 3.0, "t": 32767}, [("a", {"surge_count": 3})]),
        (
            BY_TOPIC + 'fields = { disconnected = { path = "s", tripped = ["Alarm"], healthy = ["ok"] } }',
            {"s": "ALARM"},
            [("a", {"disconnected": True})],
        ),
        (
            BY_TOPIC + 'fields = { disconnected = { path = "ok", invert = true } }',
            {"ok": True},
            [("a", {"disconnected": False})],
        ),
        (
            "".join(ANY + f'device_id = "{name}"\nfields = {{ surge_count = "{name}" }}\n' for name in "xyz"),
            {"x": 1, "y": 2},
            [("x", {"surge_count": 1}), ("y", {"surge_count": 2})],
        ),
        (BY_TOPIC + FIELDS, b'{"n":3}{"n":4}\r\n{"n":5},', [("a", {"surge_count": count}) for count in (3, 4, 5)]),
        (
            ANY + FIELDS + 'shape = "thingsboard"\nencoding = "gb18030"\ndevices = { "北京" = "b" }',
            '{"北京": [{"n": 3}, {"n": 4}]}'.encode("gbk"),
            [("b", {"surge_count": 3}), ("b", {"surge_count": 4})],
        ),
        (
            BY_TOPIC + FIELDS + 'shape = "kepware"',
            {
                "timestamp": 1,
                "values": [{"id": "t", "v": 215, "q": True, "t": S * 1000}, {"id": "n", "v": 0, "q": False}],
            },
            [("a", {"temperature_c": 21.5, "measured_at": ISO})],
        ),
        (
            BY_TOPIC + FIELDS + 'shape = "kepware"',
            {"values": [{"id": "n", "v": 3, "q": True}, {"id": "other", "v": 9}, {"id": "n", "v": 4, "q": True}]},
            [("a", {"surge_count": 3}), ("a", {"surge_count": 4})],
        ),
        (BY_TOPIC + FIELDS + 'shape = "kepware"', {"values": [{"id": "other", "v": 22, "q": True}]}, []),
        (
            BY_TOPIC + 'fields = { surge_count = "tags.n.value" }',
            {"tags": [{"name": "t", "value": 22}, {"name": "n", "value": 3}]},
            [("a", {"surge_count": 3})],
        ),
        (
            ANY + 'shape = "bare"\ndevice_id = "x"\nfields = { disconnected = "a" }',
            b"ON\n",
            [("x", {"disconnected": True})],
        ),
        (BY_TOPIC + 'shape = "bare"\nfields = { temperature_c = "spd" }', b"23.5", [("a", {"temperature_c": 23.5})]),
        (BY_TOPIC + 'shape = "bare"\nfields = { temperature_c = "temp" }', b"-71", []),
        (ANY + 'shape = "things-stack"', {"end_device_ids": {"device_id": "x"}, "uplink_message": {"f_cnt": 7}}, []),
        (
            ANY + 'shape = "things-stack"',
            {"end_device_ids": {"device_id": "x"}, "uplink_message": {"frm_payload": "AQ=="}},
            [("x", {})],
        ),
        (
            TABLE + 'topic = "spd/+"\nshape = "usr"\n' + FIELDS,
            {"params": {"id": str(S * 1000), "r_data": [{"name": "n", "value": "3", "err": "0"}]}},
            [("a", {"surge_count": 3})],
        ),
    ],
)
def test_the_shapes(load, table, payload, expected):
    items = read_message(load(table).mqtt, "spd/a", encoded(payload))
    assert [(item.device_id, item.problem or item.fields) for item in items] == expected


@pytest.mark.parametrize(
    ("table", "payload", "cause"),
    [
        (BY_TOPIC, b"\xff\xfe", "not valid JSON"),
        (BY_TOPIC, b"[" * 5000, "not valid JSON"),
        (BY_TOPIC, b'"%b"' % (b"x" * 2**19), "the limit is"),
        (BY_TOPIC, 7, "a JSON object was expected"),
        (BY_TOPIC, {}, "holds no value"),
        (BY_TOPIC, {"alfa": 3}, "alfa: unknown field"),
        (BY_TOPIC + FIELDS, b'{"n":5,"t":21', "not valid JSON"),
        (BY_TOPIC + FIELDS, b"OK", "not valid JSON"),
        (
            ANY + FIELDS + 'shape = "usr"',
            {"params": {"id": str(S), "r_data": [{"name": "n", "value": 1}]}},
            "names no device",
        ),
        (BY_TOPIC, {"surge_count": 1, "device_id": "b"}, "names the device 'b', but came for a"),
        (BY_TOPIC + FIELDS, {"count": 1}, "it has none of n, t; it has count"),
        (BY_TOPIC + FIELDS, {"n": "many"}, "surge_count: 'many' is not a number"),
        (BY_TOPIC + FIELDS, {"n": 1.5}, "not a whole number"),
        (ANY, {"surge_count": 1}, "names no device"),
        (
            BY_TOPIC + 'fields = { disconnected = { path = "s", tripped = [1], healthy = ["ok"] } }',
            {"s": "ERR"},
            "neither among",
        ),
        (BY_TOPIC, [{"surge_count": 1}] * 5001, "5,000 readings"),
        (ANY + 'shape = "thingsboard"', {"Dev A": [{"surge_count": 1}]}, "'Dev A' is no device id"),
        (ANY + 'shape = "usr"', {"surge_count": 1}, "shape usr: it has no object params"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_what_cannot_be_read_has_a_cause(load, table, payload, cause):
    (item,) = read_message(load(table).mqtt, "spd/a", encoded(payload))
    assert cause in item.problem


@pytest.mark.parametrize(
    "raw",
    [S, S * 1000, S * 10**6, S * 10**9, str(S), float(S), "2026-07-14 11:33:20", "20260714113320", "2026-07-14T05:33:20+02:00",
     260714113320, "20260714113320000", "2026/07/14 11:33:20", "2026/7/14 11:33:20", "2026.07.14 11:33:20"],
)  # fmt: skip
def test_times(raw):
    assert read_time(raw, None, "Asia/Shanghai").timestamp() == S


TRIP_FIELDS = 'fields = { surge_count = "n", temperature_c = "t", disconnected = "trip", measured_at = { path = "ts", optional = true } }'


@pytest.mark.parametrize(
    ("written", "named"),
    [
        *((b'"t":%b' % value, "temperature_c") for value in (b"nan", b"NaN", b"-nan", b"inf", b"1e999", b"1.#QNAN", b"-127", b"--.-")),
        *((b'"t":%b' % value, "temperature_c") for value in (b'"21\xb0C"', b"21 \xb0C", b"9" * 5000, b"[1,nan]", b"true")),
        (b'"ts":"2026-07-14 03:12"', "measured_at"),
        (b'"ts":2026-07-14 03:12', "measured_at"),
        (b'"t":', None),
        (b'"t":nan,"x\\ud83d":1', "temperature_c"),
        (b'"name":"%b"' % "避雷器淺".encode("gbk"), None),
        (b'"dump":' + b"AB:" * 150_000 + b"0", None),
        (b'"name":"%b"' % "北京 1#".encode("gbk"), None),
        (b'"note":"a\x01 \\" ,nan} \\ud800"', None),
    ],
    ids=lambda value: str(value)[:24],
)  # fmt: skip
def test_one_bad_value_byte_or_number_does_not_cost_the_rest(load, written, named):
    (item,) = read_message(load(BY_TOPIC + TRIP_FIELDS).mqtt, "spd/a", b'{"n":005,%b,"trip":1}' % written)
    assert (item.problem, item.fields) == (None, {"surge_count": 5, "disconnected": True})
    assert list(item.left_out) == [named] * bool(named)


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 44), st.integers(0, 44), st.binary(max_size=3))
def test_a_trip_in_a_damaged_message_is_sent_or_set_aside(load, start, length, noise):
    whole = b'{"n":5,"name":"north","t":21.5,"trip":1}'
    damaged = whole[:start] + noise + whole[start + length % 5 :]
    items = read_message(load(BY_TOPIC + TRIP_FIELDS).mqtt, "spd/a", damaged or b"?")
    assert any(
        "disconnected" in each.fields or each.problem or each.may_hide_trip or b'"trip":1' not in damaged
        for each in items
    )
    assert not any("could not read it" in (each.problem or "") for each in items)


class Inbox:
    def __init__(self, loaded, spool):
        self.spool, self.link, self.at = spool, MqttLink(loaded.mqtt, spool), now()
        self.arrivals = self.link.arrivals

    def take(self, payload, after_s=1, topic="spd/a", **flags):
        """What the message put in the spool."""
        self.at += round(after_s * SECOND)
        with self.spool.adding() as session:
            self.arrivals.keep(session, Arrival(topic, encoded(payload), self.at, **flags))
            session.remove(entries := session.oldest("queued", 99) + session.oldest("aside", 99))
        return entries

    def time_of(self, payload, after_s=1, **flags):
        (entry,) = self.take(payload, after_s, **flags)
        return json.loads(entry.body)["measured_at"]


@pytest.fixture
def inbox(load, spool):
    return Inbox(load(BY_TOPIC), spool)


def test_a_reading_gets_the_gateways_time_once(inbox):
    five, six = {"surge_count": 5}, {"surge_count": 6}
    first = inbox.time_of(five, packet_id=1)
    assert first == iso(inbox.at)
    assert inbox.take(five, 86_400, packet_id=1, is_duplicate=True) == []
    heartbeat = inbox.time_of(five, packet_id=2)
    assert heartbeat > first and inbox.time_of(five, packet_id=3) == heartbeat
    assert inbox.time_of(six, packet_id=4) > heartbeat == inbox.time_of(five, packet_id=5)


def test_a_reset_and_a_second_trip_are_no_resends(inbox):
    trip, healthy = {"surge_count": 1, "disconnected": True}, {"surge_count": 1, "disconnected": False}
    payloads = [{"surge_count": 0}, trip, healthy, trip, {"surge_count": 2}, {"surge_count": 0}]
    times = [
        inbox.time_of(each, packet_id=1, is_duplicate=place > 0) if place < 4 else inbox.time_of(each)
        for place, each in enumerate(payloads)
    ]
    assert times == sorted(set(times))


def test_a_retained_message_never_gets_the_gateways_time(inbox):
    trip = {"surge_count": 5, "disconnected": True}
    assert inbox.time_of(TIMED, is_retained=True) == ISO
    assert inbox.take({"surge_count": 5}, is_retained=True) == []
    (entry,) = inbox.take(trip, is_retained=True)
    assert (entry.state, entry.shows_trip, entry.body) == ("aside", True, None)
    assert inbox.take(trip, is_retained=True) == []
    inbox.take(live := trip | {"surge_count": 6})
    assert inbox.take(live, is_retained=True) == []


def test_a_capture_gets_a_time_by_which_a_resend_is_known(inbox):
    capture = {"sample_rate_hz": 800, "channels": {"u_ab": [1, 2.5]}}
    (entry,) = inbox.take(capture | {"device_id": "a"})
    assert entry.is_capture and json.loads(entry.body) == capture | {"captured_at": iso(inbox.at)}


def test_a_broker_restored_much_later_makes_no_reset(inbox):
    first = [inbox.time_of({"surge_count": count}, packet_id=count) for count in (5, 6, 7)]
    with inbox.spool.writing() as session:
        session._execute("DELETE FROM memory WHERE key LIKE 'stamp %'")  # as after an hour
    assert [inbox.time_of({"surge_count": count}, 9000, packet_id=count) for count in (5, 6)] == first[:2]


def test_a_repeated_trip_is_sent_for_the_module_may_be_new(inbox):
    assert inbox.time_of({"disconnected": True}) < inbox.time_of({"disconnected": True})


def test_one_message_of_three_modules(load, spool):
    inbox = Inbox(
        load("".join(ANY + f'device_id = "{name}"\nfields = {{ disconnected = "{name}" }}\n' for name in "xyz")), spool
    )
    entries = inbox.take({"x": 0, "y": "TRIP", "z": 0})
    assert [(each.device_id, each.state) for each in entries] == [("x", "queued"), ("z", "queued"), ("y", "aside")]
    with spool.writing() as session:
        assert inbox.arrivals.read_again(session, entries[0])[0].body == entries[0].body
        assert len(inbox.arrivals.read_again(session, entries[0])) == 1


def test_a_path_that_never_comes_and_a_clock_that_is_ahead_are_troubles(load, spool):
    inbox = Inbox(load(BY_TOPIC + 'fields = { surge_count = "n", disconnected = "trip", measured_at = "ts" }'), spool)
    inbox.take({"n": 1, "tripped": 1, "ts": now() // SECOND + 4 * 3600})
    assert set(inbox.link.device_troubles) == {"path trip", "a"}
    inbox.take({"n": 1, "trip": 0})
    inbox.take({"n": 2})
    assert inbox.link.device_troubles == {}


def sent(entries):
    return [json.loads(each.body) for each in combined(each for each in entries if each.state == "queued")]


def values(entries):
    return [{name: each[name] for name in each.keys() - {"device_id", "measured_at"}} for each in sent(entries)]


def test_what_is_read_of_a_message_that_is_cut_off_is_sent_and_the_message_set_aside(inbox):
    first, rest = inbox.take(b'{"surge_count":3}{"surge_count":4,"disconnected":true,"alp')
    assert (values([first]), rest.state, rest.shows_trip) == ([{"surge_count": 3}], "aside", True)


def test_a_value_that_may_be_a_trip_is_set_aside_and_later_completes_what_was_sent(load, spool):
    inbox = Inbox(load(BY_TOPIC), spool)
    read, unread = inbox.take({"surge_count": 5, "temperature_c": 20, "Trip": 1, "A": 41})
    assert values([read]) == [{"surge_count": 5, "temperature_c": 20}] and "Trip: unknown field" in unread.cause
    names = (
        'fields = { surge_count = "surge_count", temperature_c = "temperature_c", disconnected = "Trip", alpha = "A" }'
    )
    with spool.writing() as session:
        again = Inbox(load(BY_TOPIC + names), spool).arrivals.read_again(session, unread)
    assert values(again) == [{"surge_count": 5, "disconnected": True, "alpha": 41}]
    assert sent(again)[0]["measured_at"] == sent([read])[0]["measured_at"]


def test_a_value_that_is_left_out_is_a_trouble_until_a_good_one_comes(inbox):
    for payload in ({"surge_count": 1, "temperature_c": -127}, {"surge_count": 2}):
        assert len(inbox.take(payload)) == 1 and "temperature_c: -127 is refused" in inbox.link.device_troubles["a"]
    inbox.take({"temperature_c": 20})
    assert inbox.link.device_troubles == {}


def test_values_with_one_time_make_one_reading(load, spool):
    inbox = Inbox(load(BY_TOPIC + TRIP_FIELDS), spool)
    entries = [
        each for part in ({"n": 5}, {"trip": 1}, {"t": 20}, {"trip": 0}) for each in inbox.take({"ts": S} | part)
    ]
    assert values(entries) == [{"surge_count": 5, "disconnected": True, "temperature_c": 20}, {"disconnected": False}]
    tables = [{"fields": part, "timestamp": S} for part in ({"n": 5}, {"volts": 230}, {"trip": 1})]
    entries = Inbox(
        load(BY_TOPIC + 'shape = "telegraf"\nfields = { surge_count = "n", disconnected = "trip" }'), spool
    ).take({"metrics": tables})
    assert (len(entries), values(entries)) == (2, [{"surge_count": 5, "disconnected": True}])


def test_values_without_a_time_make_one_reading_if_they_come_together(load, spool):
    names = 'fields = { surge_count = "n", disconnected = "trip", u_1ma_v = "u1", u_0_1ma_v = "u01" }'
    inbox = Inbox(load(TABLE + 'topic = "spd/{device_id}/+"\nshape = "bare"\n' + names), spool)
    parts = [
        ("n", b"5", 1),
        ("u01", b"580", 0.1),
        ("u1", b"620", 0.1),
        ("trip", b"OFF", 0.1),
        ("trip", b"ON", 0.1),
        ("n", b"6", 9),
    ]
    entries = [each for name, payload, after_s in parts for each in inbox.take(payload, after_s, f"spd/a/{name}")]
    first = {"surge_count": 5, "u_0_1ma_v": 580, "u_1ma_v": 620, "disconnected": False}
    assert values(entries) == [first, {"disconnected": True}, {"surge_count": 6}]


def test_a_pollers_repeat_of_the_last_peak_is_no_surge(inbox):
    polls = [(7, 60), (7, 60), (0, 60), (1, 60), (1, 8), (2, None), (None, 8), (None, 8)]
    peaks = [
        [
            each.get("peak_current_ka")
            for each in sent(inbox.take({"surge_count": count, "peak_current_ka": peak}, 3600))
        ]
        for count, peak in polls
    ]
    assert peaks == [[60], [None], [None], [60], [8], [None], [8], []]


@pytest.mark.parametrize("peak", [{"peak_current_ka": 9}, {}])
def test_a_surges_other_values_are_left_out_with_it_or_sent_whole(inbox, peak):
    first, second = ({**peak, "polarity": -1, "charge_c": charge} for charge in (0.2, 4.5))
    polls = [(7, first), (7, first), (7, second), (0, second), (1, second)]
    told = [sent(inbox.take({"surge_count": count, **values}, 3600))[0] for count, values in polls]
    assert [{name: each[name] for name in first if name in each} for each in told] == [first, {}, second, {}, second]


@pytest.mark.parametrize(("raw", "polarity"), [("+", 1), ("Negative", -1), ("-1", -1), (1.0, 1), (0, None), (2, None)])
def test_polarity_as_terminals_write_it(load, raw, polarity):
    (item,) = read_message(load(BY_TOPIC).mqtt, "spd/a", encoded({"surge_count": 1, "polarity": raw}))
    assert (item.fields.get("polarity"), "polarity" in item.left_out) == (polarity, polarity is None)


def test_a_peak_that_comes_apart_from_its_count_or_in_a_replay_is_no_second_surge(load, spool):
    names = 'fields = { surge_count = "n", peak_current_ka = "peak", measured_at = "ts" }'
    inbox = Inbox(load(BY_TOPIC + names), spool)

    def peaks(*messages):
        return [each.get("peak_current_ka") for message in messages for each in sent(inbox.take(message, 3600))]

    assert list(filter(None, peaks(*[{"n": 5}, {"peak": 80}] * 3, {"n": 6}, {"peak": 80}))) == [80, 80]
    timed = [{"n": count, "peak": peak, "ts": S + k} for k, (count, peak) in enumerate([(7, 10), (7, 10), (8, 12)])]
    assert peaks(*timed, *timed) == [10, None, 12] * 2


@pytest.mark.parametrize(
    ("table", "payload"),
    [
        (BY_TOPIC, b'[null, {"disconnected": true}]'),
        (BY_TOPIC, b'{"disconnected": true, "x\\ud83d": nan}'),
        (ANY + 'shape = "thingsboard"', {"b": [{"values": None}], "a": [{"disconnected": True}]}),
        (BY_TOPIC + BY_TOPIC + 'shape = "bare"\nfields = { surge_count = "n" }', b'{"disconnected":true}{"surge_co'),
    ],
)
def test_a_record_that_cannot_be_read_is_set_aside_and_costs_no_other(load, spool, table, payload):
    entries = Inbox(load(table), spool).take(payload)
    assert values(entries) == [{"disconnected": True}] and entries[-1].state == "aside"


def test_a_contact_that_its_sender_cannot_read_is_a_trouble(load, spool):
    inbox = Inbox(load(BY_TOPIC + 'fields = { surge_count = "n", disconnected = "trip" }'), spool)
    for payload, is_trouble in (({"n": 1, "trip": None}, True), ({"n": 2}, True), ({"trip": 0}, False)):
        inbox.take(payload)
        assert ("could not read its contact" in inbox.link.device_troubles.get("a", "")) == is_trouble
