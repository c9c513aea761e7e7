import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.times import DAY
from app.varistor.ordering import order_readings
from app.varistor.reading import Reading
from app.varistor.summary import extend, pack, summarise, unpack

START = 20_000 * DAY


def timed(*counts):
    return [Reading(count, None, START + k * DAY, True, START + k * DAY, alpha=40) for k, count in enumerate(counts)]


@pytest.mark.parametrize(
    ("counts", "positions"),
    [
        ((3, 4, 9), [3, 4, 9]),
        ((254, 255, 0, 1), [254, 255, 256, 257]),
        ((250, 3), [250, 259]),
        ((65_534, 65_535, 2), [65_534, 65_535, 65_538]),
        ((40, 41, 1, 2), [40, 41, 42, 43]),
        ((5, 5, 5, 6), [5, 5, 5, 6]),
        ((8, 9, 11, 10, 12), [8, 9, 10, 11, 12]),
    ],
    ids=["gap", "8-bit wrap", "wrap in a gap", "16-bit wrap", "reset", "heartbeats", "clock stepped back"],
)
def test_positions(counts, positions):
    assert order_readings(timed(*counts)).positions == positions


def test_an_untrusted_time_joins_the_stretch_nearest_its_count():
    readings = [*timed(250, 252, 1, 3), Reading(251, None, 0), Reading(2, None, 24_107 * DAY)]
    assert order_readings(readings).indices == [0, 4, 1, 2, 5, 3]


def test_a_raised_epoch_follows_without_any_time():
    ordering = order_readings([Reading(1, 1), Reading(30), Reading(31), Reading(2, 1)])
    assert (ordering.indices, ordering.positions) == ([1, 2, 0, 3], [30, 31, 32, 33])


def test_trusted_times_overrule_the_epochs_of_a_swapped_terminal():
    old, new = [each._replace(counter_epoch=2) for each in timed(5, 6)], timed(0, 0, 1, 2)[2:]
    assert order_readings(new + old).indices == [2, 3, 0, 1]


def test_one_bad_clock_does_not_make_every_later_post_a_rebuild():
    readings = timed(*(k % 256 for k in range(500)))
    readings[200] = readings[200]._replace(measured_at=0, time_trusted=False)
    summary = summarise(readings[:300])
    assert all(extend(summary, reading) for reading in readings[300:440])


@st.composite
def field_histories(draw):
    count, epoch, size = draw(st.sampled_from([0, 240, 65_520])), 0, draw(st.sampled_from([256, 65_536]))
    clocks = draw(st.sampled_from([["good"], ["none"], ["good"] * 6 + ["none", "1970", "2036"], ["good", "2000"]]))
    readings = {}
    for step, event in enumerate(
        draw(st.lists(st.sampled_from([*[1] * 12, 0, 0, 5, "reset", "epoch"]), min_size=1, max_size=70))
    ):
        count = (count + event) % size if isinstance(event, int) else draw(st.integers(0, 2))
        epoch = draw(st.sampled_from([epoch + 1, epoch + 1, 0])) if event == "epoch" else epoch
        clock = draw(st.sampled_from(clocks))
        jitter = draw(st.sampled_from([0] * 9 + [-1, -2]))
        time = {
            "good": START + (step + jitter) * DAY,
            "none": None,
            "1970": step,
            "2000": 10_958 * DAY + step,
            "2036": 24_107 * DAY + step,
        }[clock]
        values = draw(
            st.tuples(st.none() | st.floats(15, 60), st.none() | st.floats(150, 200), st.none() | st.floats(0, 30))
        )
        reading = Reading(
            count,
            epoch or None,
            time,
            clock in ("good", "2000"),
            START + step * DAY,
            *values,
            peak_current_ka=values[2],
        )
        readings.setdefault((count, epoch, time), reading)
    return list(readings.values())


@settings(max_examples=300, derandomize=True, deadline=None)
@given(field_histories(), st.randoms(), st.booleans())
def test_a_summary_depends_on_the_set_of_readings_alone(readings, random, shuffle):
    expected = summarise(readings)
    arrivals = random.sample(readings, len(readings)) if shuffle else readings
    summary = summarise([])
    for received, reading in enumerate(arrivals, start=1):
        summary = unpack(pack(summary))  # as between two posts
        if not extend(summary, reading):
            summary = summarise(arrivals[:received])
        assert summary == summarise(arrivals[:received])
    assert summary == expected


def test_readings_in_order_extend_a_summary_that_stays_small():
    summary = summarise([])
    assert all(extend(summary, reading) for reading in timed(*range(5000)))
    assert summary.alphas.points == summary.indicators["alpha"].by_day.points == 5000
    assert len(pack(summary)) < 2000


@pytest.mark.parametrize(
    "data", [None, b"", b'{"version": 1}', pack(summarise(timed(1, 2)))[:-3], b"\x81\xa7version\x01"]
)
def test_an_old_or_damaged_summary_is_not_used(data):
    assert unpack(data) is None
