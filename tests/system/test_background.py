import threading
from dataclasses import replace

import pytest

from app.services.background.batch_tasks import NO_SUCCESS, BatchTask
from app.services.background.runner import Runner, job_health
from app.storage import leases
from app.times import SECOND, now
from tests.support import Api, decline, eventually


def test_a_running_server_notices_silence_and_follows_new_settings(api, start, token):
    api.device("a")
    assert api.feed("a", decline(20))["status"] == "ok"
    with start(background_interval_s=0.1, varistor_silent_after_hours=1e-4, alpha_end_of_life=46) as server:
        running = Api(server.client(token))
        eventually(lambda: {each["cause"] for each in running.alerts()} == {"life", "silent"})
        assert running.get("devices/a/forecast")["status"] == "failed"


def test_a_stuck_job_shows_holds_up_no_other_and_passes_to_another_worker(api, context, later):
    brisk = replace(context, settings=context.settings.model_copy(update={"background_interval_s": 0.02}))
    is_over, rounds = threading.Event(), []
    first = Runner(
        brisk, {"hanging": lambda: rounds.append("stuck") or is_over.wait(), "sound": lambda: rounds.append("sound")}
    )
    second = Runner(brisk, {"hanging": lambda: rounds.append("taken over")})
    first.start()
    try:
        eventually(lambda: "stuck" in rounds)
        later(700)
        eventually(lambda: api.http.get("/readyz").json() == {"status": "ready", "stuck_jobs": ["hanging"]})
        assert 'surgewatch_job_stuck{name="hanging"} 1.0' in api.http.get("/metrics").text
        assert "hanging" in api.http.get("/").text
        second.start()
        eventually(lambda: "taken over" in rounds)
        second.stop()
    finally:
        is_over.set()
        first.stop()


@pytest.mark.only("sqlite")
def test_a_survey_is_no_success_until_its_failing_device_is_done_or_gone(context):
    needy = ["1", "0"]
    survey = BatchTask(context, lambda _: list(needy), lambda _, ids: [1 / int(key) for key in ids])
    assert survey() is survey() is NO_SUCCESS
    needy.pop()
    eventually(lambda: survey() is None)


def test_a_job_that_is_handed_over_keeps_its_last_success(context):
    with context.database.write() as connection:
        leases.acquire(connection, "job", "first", 0, 100)
        leases.note_success(connection, "job", 50)
        leases.release(connection, "job", "first")
        assert leases.acquire(connection, "job", "second", 60, 160)
        leases.note_success(connection, "job", 1)
        assert leases.successes(connection) == {"job": 50}


def test_a_lease_that_a_fast_clock_has_dated_ahead_has_expired(api, context, later):
    later(8 * 3600)
    with context.database.write() as connection:  # by a worker that is then killed
        leases.acquire(connection, "job", "killed", now(), now() + 10 * SECOND)
        leases.note_success(connection, "job", now())
    later(-8 * 3600)
    assert api.http.get("/readyz").json()["stuck_jobs"] == ["job"]
    brisk = replace(context, settings=context.settings.model_copy(update={"background_interval_s": 0.02}))
    runner = Runner(brisk, {"job": (has_run := threading.Event()).set})
    runner.start()
    try:
        assert has_run.wait(30) and job_health(context) == {"job": False}
    finally:
        runner.stop()
