"""After a correction, alerts stand as if the mistake had never been made. A real worsening always alerts again."""

import itertools
import json

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from app.storage.tables import deliveries
from tests.support import day, decline, waveform

LEVELS = {"replace": 1, "failed": 2}


def post(api, name, count, **values):
    return api.post(f"devices/{name}/measurements", {"surge_count": count, **values})


def post_alphas(api, first, *alphas):
    return [post(api, "a", count, alpha=alpha)["measurement"]["id"] for count, alpha in enumerate(alphas, start=first)]


def unclosed(api, name="a"):
    return next((each for each in api.alerts(state="all", device_id=name) if not each["closed_at"]), None)


def shelve(api, name="a", **fields):
    return api.post(f"alerts/{unclosed(api, name)['id']}/shelve", {"days": 30, **fields})


def test_twins_of_which_one_suffers_corrected_mistakes_have_the_same_alerts(api, context):
    api.post("webhooks", {"url": "http://127.0.0.1:9/"})
    numbers = itertools.count()

    class Twins(RuleBasedStateMachine):
        """Both get the same real readings and handling; one also gets a mistake, which is corrected some steps later."""

        def __init__(self):
            super().__init__()
            number = next(numbers)
            self.sound, self.erring = self.both = f"sound{number}", f"erring{number}"
            self.count, self.mend, self.status, self.last_reading = 0, None, "ok", None
            for name in self.both:
                api.device(name)
            for _ in range(3):
                self.reading({"alpha": 50})

        @rule(
            values=st.sampled_from(
                [
                    *({"alpha": each} for each in (49, 49, 40, 30, 25, 22.5, 21, 19, 15)),
                    {"leakage_ua": 30},
                    {"leakage_ua": 2},
                    {"disconnected": True},
                ]
            )
        )
        def reading(self, values):
            self.count += 2
            told, was = len(self.webhooks(self.sound)), unclosed(api, self.sound)
            sound, erring = (post(api, name, self.count, **values) for name in self.both)
            status, self.last_reading = sound["forecast"]["status"], erring["measurement"]["id"]
            alert = unclosed(api, self.sound)
            if status in LEVELS:
                assert LEVELS[alert["severity"]] >= LEVELS[status]
            is_worse = LEVELS.get(status, 0) > (LEVELS[was["severity"]] if was else 0)
            if is_worse or (self.status == "ok" and status == "failed"):
                assert (alert["acknowledged_at"], alert["shelved_until"], len(self.webhooks(self.sound))) == (
                    None,
                    None,
                    told + 1,
                )
            self.status = status

        @precondition(lambda self: self.mend is None)
        @rule(action=st.sampled_from(["acknowledge", "shelve"]), note=st.sampled_from([None, "one", "two"]))
        def handle(self, action, note):
            for alert in filter(None, (unclosed(api, name) for name in self.both)):
                api.post(f"alerts/{alert['id']}/{action}", {"note": note} | ({"days": 9} if action == "shelve" else {}))

        @precondition(lambda self: self.mend is None)
        @rule(
            mistake=st.sampled_from(
                [
                    "wild low",
                    "wild high",
                    "trip",
                    "void",
                    "replacement",
                    "backdated",
                    "limit",
                    "lax limit",
                    "retire",
                    "part",
                    "import",
                ]
            )
        )
        def err(self, mistake):
            device = f"devices/{self.erring}"
            if values := {"wild low": {"alpha": 8}, "wild high": {"alpha": 70}, "trip": {"disconnected": True}}.get(
                mistake
            ):
                wrong = post(api, self.erring, self.count + 1, **values)["measurement"]["id"]
                self.mend = ("POST", f"{device}/measurements/{wrong}/void")
                self.count += 2
            elif mistake == "void":
                self.mend = ("DELETE", f"{device}/measurements/{self.last_reading}/void")
                api.post(self.mend[1])
            elif mistake in ("replacement", "backdated"):
                done = api.post(f"{device}/replacements", {"replaced_at": day(1)} if mistake == "backdated" else {})
                self.mend = ("DELETE", f"{device}/replacements/{done['id']}")
            elif mistake == "retire":
                api.call("DELETE", device)
                self.mend = ("POST", f"{device}/restore")
            elif mistake == "import":
                self.count += 2
                done = api.upload(f"device_id,surge_count,alpha\n{self.erring},{self.count},9\n").json()
                self.mend = ("DELETE", f"imports/{done['id']}")
            else:
                name, value = {
                    "limit": ("alpha_end_of_life", 45),
                    "lax limit": ("alpha_end_of_life", 2),
                    "part": ("part_number", "X"),
                }[mistake]
                api.device(self.erring, **{name: value})
                self.mend = ("PUT", device, {name: None})

        @precondition(lambda self: self.mend)
        @rule()
        def correct(self):
            api.call(*self.mend)
            self.mend = None

        def teardown(self):
            if self.mend:
                self.correct()
                self.alike()

        @invariant()
        def alike(self):
            def seen(name):
                alert = unclosed(api, name)
                return alert and [
                    alert["severity"],
                    alert["message"],
                    alert["acknowledged_by"],
                    alert["shelved_by"],
                    [each["text"] for each in alert["notes"]],
                ]

            assert self.mend or seen(self.erring) == seen(self.sound)

        def webhooks(self, name):
            with context.database.read() as connection:
                query = (
                    sa.select(deliveries.c.payload)
                    .where(deliveries.c.payload.contains(f'"{name}"'))
                    .order_by(deliveries.c.id)
                )
                return [json.loads(each) for each in connection.scalars(query)]

        @invariant()
        def a_receiver_knows_what_is_open_and_how_bad(self):
            for name in self.both:
                known = {}
                for event in self.webhooks(name):
                    assert (known.pop(event["data"]["id"], None) is None) == (event["type"] == "alert.opened")
                    if event["type"] != "alert.closed":
                        known[event["data"]["id"]] = event["data"]["severity"]
                alert = unclosed(api, name)
                assert list(known) == ([alert["id"]] if alert else [])
                assert not alert or LEVELS[known[alert["id"]]] >= LEVELS[alert["severity"]]

    run_state_machine_as_test(
        Twins,
        settings=settings(
            max_examples=25,
            stateful_step_count=22,
            deadline=None,
            derandomize=True,
            suppress_health_check=list(HealthCheck),
        ),
    )


@pytest.fixture
def a(api):
    api.device("a")


def test_voiding_a_wild_reading_leaves_no_alert(api, a):
    wild = post_alphas(api, 0, 48, 8, 47.7)[1]
    assert unclosed(api)["message"].endswith("the readings since are clear of the limits")
    api.post(f"devices/a/measurements/{wild}/void")
    assert (unclosed(api), api.get("devices/a")["status"]) == (None, "ok")


def test_a_shelving_made_for_a_wild_reading_does_not_hide_the_real_failure(api, a):
    api.feed("a", decline(46))
    post_alphas(api, 46, 8, 28.5)
    shelve(api)
    post_alphas(api, 48, 26, 23, 18)
    assert [each["message"][:13] for each in api.alerts()] == ["alpha is 18.0"]
    shelve(api)
    post(api, "a", 51, alpha=17)
    assert api.alerts() == []
    post(api, "a", 52, disconnected=True)
    assert [each["finding"]["code"] for each in api.alerts()] == ["disconnected"]


@pytest.mark.parametrize("when", [{}, {"replaced_at": day(30)}, {"replaced_at": day(90)}])
def test_undoing_a_replacement_brings_the_same_alert_back(api, a, when):
    api.feed("a", decline(59, days_apart=1))
    before = shelve(api, note="part ordered")
    done = api.post("devices/a/replacements", when)
    api.call("DELETE", f"devices/a/replacements/{done['id']}")
    assert api.alerts(state="shelved") == [before]


def test_a_page_loaded_earlier_cannot_hide_a_failure_that_came_since(api, client, a):
    post_alphas(api, 0, 50, 22)
    seen = unclosed(api)
    post_alphas(api, 2, 12)
    for action, body in (("shelve", {"days": 7}), ("acknowledge", {})):
        response = client.post(f"/v1/alerts/{seen['id']}/{action}", json=body | {"raised_at": seen["raised_at"]})
        assert response.status_code == 409 and "alpha is 12.0" in response.text
    assert shelve(api, raised_at=unclosed(api)["raised_at"])["shelved_by"] == "admin"


def test_an_edit_leaves_an_alert_alone_and_notes_add_up(api, a):
    post_alphas(api, 0, 50, 50, 50, 22.5, 24)
    key = unclosed(api)["id"]
    api.post(f"alerts/{key}/acknowledge", {"note": "ordered"})
    before = api.post(f"alerts/{key}/notes", {"note": "due Friday"})
    assert ([each["text"] for each in before["notes"]], before["note"]) == (["ordered", "due Friday"], "due Friday")
    api.device("a", part_number="other", replace_days=91)
    assert api.alerts() == [before]
    assert api.call("DELETE", f"alerts/{key}/acknowledge")["acknowledged_by"] is None


def test_a_tighter_limit_alerts_again(api, a):
    post_alphas(api, 0, 50, 22.5)
    seen = shelve(api)
    api.device("a", alpha_end_of_life=23)
    assert api.alerts()[0]["raised_at"] > seen["raised_at"]


def test_a_correction_keeps_the_shelving_of_an_alert_with_hundreds_of_posts_since(api, context, a, monkeypatch):
    monkeypatch.setattr("app.services.varistors.observing._EXACT_POSTS", 4)
    post_alphas(api, 0, *[50] * 9, 19)
    shelve(api)
    wild = post_alphas(api, 10, *[18] * 20, 3)[-1]
    api.post(f"devices/a/measurements/{wild}/void")
    assert len(api.alerts(state="shelved")) == 1


def test_an_inverters_alert_follows_voids_labels_and_undone_repairs(api):
    api.device("a", "inverter")
    first = api.post("devices/a/waveforms", waveform("T1"))["id"]
    before = shelve(api, note="known")
    wrong = api.post("devices/a/waveforms", waveform("T4"))["id"]
    assert api.alerts()[0]["message"] == (
        "open switch: T1T4; the captures since the last repair have shown T1 and T4 open"
    )
    api.post(f"devices/a/diagnoses/{wrong}/void", {"reason": "another inverter"})
    assert api.alerts(state="shelved") == [before]
    api.call("DELETE", f"devices/a/repairs/{api.post('devices/a/repairs')['id']}")
    assert api.alerts(state="shelved") == [before]
    for label, status in (("healthy", "ok"), ("other", "unknown")):
        assert api.call("PUT", f"devices/a/diagnoses/{first}/label", {"label": label})["label"] == "T1"
        assert (api.get("devices/a")["status"], unclosed(api)) == (status, None)
    api.call("DELETE", f"devices/a/diagnoses/{first}/label")
    assert api.alerts(state="shelved") == [before]
