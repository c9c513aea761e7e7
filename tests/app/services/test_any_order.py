"""Whatever is done and undone, in any order, the fleet equals a fresh one that was given only what still stands."""

import random
from dataclasses import dataclass, field

import pytest
from fastapi.testclient import TestClient

from app.server import create_app
from app.services.access import tokens
from app.services.bundles import catalogue, refreshing
from app.services.operations import database
from app.services.state import updating
from app.services.state.catching_up import CatchingUp
from app.services.state.derivation import Budget
from app.settings import Settings
from benchmarks.rig import scratch_database
from tests.bundles import fixed_life
from tests.support import Api, ago, impulse

NAMES, COUNTS, STEPS = "abc", 48, 40
SHARED = len(NAMES)  # of every four surges each device alone has one, and any of them may have the fourth


def reading(count):
    values = {"alpha": 12 if count % 17 == 5 else round(50 - 29 * (count / COUNTS) ** 1.5, 2)}
    values |= {"u_1ma_v": 620, "u_1ma_negative_v": 620 - count, "sparkover_v": 600 + count, "passed": count != 22}
    values |= {"peak_current_ka": 5, "polarity": (-1) ** count, "charge_c": 0.1, "residual_voltage_v": 1200 + 4 * count}
    return {"surge_count": count, "measured_at": ago(5 * (COUNTS - count)), **values}


@dataclass
class Step:
    """A request, and the one that takes it back, which is filled in from its answer."""

    method: str
    path: str
    body: dict | str | None = None
    undo: str = ""
    headers: dict = field(default_factory=dict)
    form: dict = field(default_factory=dict)

    def send(self, api):
        if isinstance(self.body, str):
            return api.upload(self.body, **self.form)
        return api.http.request(self.method, f"/v1/{self.path}", json=self.body, headers=self.headers)


class Depot:
    """Takes random steps, and keeps those that stand. A step that is refused never stood."""

    def __init__(self, api, context, seed, bundle):
        self.api, self.context, self.random, self.bundle = api, context, random.Random(seed), bundle
        self.standing, self.voided, self.uses_bundle, self.story = [], set(), False, []
        for name in NAMES:
            self.take(Step("PUT", f"devices/{name}", {"kind": "varistor"}))
            # Retiring a device that has no history would remove it.
            self.take(Step("POST", f"devices/{name}/measurements", reading(NAMES.index(name))))

    def take(self, step):
        answer = step.send(self.api)
        assert answer.status_code < 500, answer.text
        self.story.append(f"{answer.status_code} {step.method} {step.path} {step.body!r}")
        if answer.is_success:
            step.undo = step.undo.format_map(answer.json() if answer.content else {})
            # An import that changes nothing has no id, and a replacement that is sent again is the same one.
            if not step.undo.endswith("None") and step.undo not in filter(None, (each.undo for each in self.standing)):
                self.standing.append(step)

    def step(self):
        kinds = [self.post, self.edit, self.history, self.device_list, self.replace, self.merge, self.void] * 2
        kinds += [self.surge, self.surge, self.retire, self.limit, self.model, self.worker, self.post, *[self.undo] * 7]
        self.random.choice(kinds)(self.random.choice([each["id"] for each in devices(self.api)]))

    def readings(self, name):
        own = [count for count in range(COUNTS) if count % 4 in (NAMES.index(name), SHARED)]
        return [reading(count) for count in self.random.sample(own, self.random.randint(1, 8))]

    def fields(self, name):
        options = {"site": ["North", "South"], "cabinet": ["1", "2"], "alpha_end_of_life": [15, 30, 45]}
        options |= {"technology": ["mov", "gdt"], "sparkover_max_v": [630, 700], "max_discharge_ka": [40, 80]}
        options["bench"] = [True, False]
        if self.api.get(f"devices/{name}")["module"] == 1:  # an edit of a later module goes when that module goes
            options["part_number"] = ["P", "Q"]
        return {key: self.random.choice(options[key]) for key in self.random.sample(sorted(options), 2)}

    def post(self, name):
        items = [{"device_id": name, **each} for each in self.readings(name)]
        prefer = self.random.choice([{}, {"Prefer": "return=minimal"}])
        if not self.api.get(f"devices/{name}")["retired_at"]:
            self.take(Step("POST", "measurements", {"items": items}, headers=prefer))

    def surge(self, name):
        """A surge after all the tests, at a count that this device alone has. It may come with its record."""
        body = {
            "surge_count": COUNTS + NAMES.index(name),
            "measured_at": ago(3 - NAMES.index(name)),
            "peak_current_ka": 60,
            "impulse": self.random.choice([None, impulse(60, samples=200)]),
        }
        if not self.api.get(f"devices/{name}")["retired_at"]:
            self.take(Step("POST", f"devices/{name}/measurements", body))

    def edit(self, name):
        self.take(Step("PUT", f"devices/{name}", self.fields(name)))

    def history(self, name):
        self.upload([{"device_id": name, **each} for each in self.readings(name)])

    def device_list(self, name):
        self.upload([{"device_id": name, **self.fields(name)}])

    def upload(self, rows):
        lines = [rows[0], *(map(str, row.values()) for row in rows)]
        text, form = "".join(",".join(line) + "\n" for line in lines), self.random.choice([{}, {"complete": "true"}])
        self.take(Step("POST", "imports", text, "DELETE imports/{id}", form=form))

    def replace(self, name):
        days = 20 * self.random.randrange(COUNTS // 4) + 5 * NAMES.index(name) + 2
        body = {"replaced_at": ago(days), "part_number": self.random.choice("PQ")}
        self.take(Step("POST", f"devices/{name}/replacements", body, f"DELETE devices/{name}/replacements/{{id}}"))

    def merge(self, name):
        into = self.random.choice([each["id"] for each in devices(self.api)])
        self.take(Step("POST", f"devices/{name}/merge", {"into": into}, f"DELETE devices/{into}/merges/{{merge_id}}"))

    def retire(self, name):
        if not self.api.get(f"devices/{name}")["retired_at"]:
            self.take(Step("DELETE", f"devices/{name}", None, f"POST devices/{name}/restore"))

    def limit(self, _):
        path = f"parts/{self.random.choice('PQ')}"
        self.standing = [each for each in self.standing if each.path != path]
        self.take(Step("PUT", path, {"alpha_end_of_life": self.random.choice([None, 10, 35]), "max_discharge_ka": 50}))

    def model(self, _):
        self.uses_bundle = not self.uses_bundle
        if self.uses_bundle:
            catalogue.use_bundle(self.context, self.bundle, None, force=False)
        else:
            catalogue.reset_bundle(self.context, "life", None)

    def void(self, _):
        if paths := void_paths(self.api):
            count = self.random.choice(sorted(paths))
            answer = self.api.http.request("DELETE" if count in self.voided else "POST", paths[count])
            self.story.append(f"{answer.status_code} void or restore {count}")
            self.voided ^= {count} if answer.is_success else set()

    def worker(self, name):
        updating.catch_up(self.context, [name], Budget())

    def undo(self, _):
        if undoable := [each for each in self.standing if each.undo]:
            step = self.random.choice(undoable)
            answer = Step(*step.undo.split()).send(self.api)
            assert answer.status_code < 500, answer.text
            self.story.append(f"{answer.status_code} undo {step.path} {step.body!r}")
            if answer.is_success:
                self.standing = [each for each in self.standing if each is not step]
                self.voided &= void_paths(self.api).keys()

    def give_what_stands(self, api, context):
        if self.uses_bundle:
            catalogue.use_bundle(context, self.bundle, None, force=False)
        for step in self.standing:
            answer = step.send(api)
            assert answer.is_success, "\n".join([*self.story, str(step), answer.text])
        for count in self.voided:
            assert api.http.post(void_paths(api)[count]).is_success


def devices(api):
    filters = ({}, {"bench": True}, {"retired": True})
    return [each for wanted in filters for each in api.get("devices", **wanted)["items"]]


def void_paths(api):
    """For the readings that one device alone has, by their counts."""
    return {
        each["surge_count"]: f"/v1/devices/{device['id']}/measurements/{each['id']}/void"
        for device in devices(api)
        for each in api.history(device["id"], module="all")
        if each["surge_count"] % 4 != SHARED and "completed" not in str(each["voided"])
    }


def state(api, context):
    """Without the times at which things were typed in or heard."""
    refreshing.refresh_all(context)
    found = {("alert", each["device_id"], each["cause"]): (each["severity"], each["message"]) for each in api.alerts()}
    for device in devices(api):
        forecast, name = device.pop("forecast") or {}, device["id"]
        device |= {"retired_at": bool(device["retired_at"]), "last_seen_at": None, "silent": None}
        device["test_due_at"] = device["tested_at"] and device["test_due_at"]
        found |= {(name, key): value for key, value in (device | forecast | {"as_of": None}).items()}
        history = api.history(name, module="all")
        found[name, "readings"] = sorted(
            (
                each["surge_count"],
                each["module"],
                bool(each["voided"]),
                each["residual_voltage_v"] or 0,
                each["impulse_record"] or "",
            )
            for each in history
        )
    return found


@pytest.fixture
def fresh(backend, migrated, tmp_path_factory):
    with scratch_database(backend, tmp_path_factory.mktemp("fresh"), migrated(backend)) as url:
        context = database.open_current(Settings(database_url=url, background_interval_s=60))
        headers = {"Authorization": f"Bearer {tokens.create_token(context, 'admin')}"}
        with TestClient(create_app(context), headers=headers) as client:
            yield Api(client), context
        context.database.close()


@pytest.mark.parametrize("seed", range(8))
def test_the_fleet_equals_a_fresh_one_that_was_given_only_what_stands(api, context, fresh, seed, monkeypatch, tmp_path):
    fixed_life(tmp_path / "bundle", 9)
    depot = Depot(api, context, seed, str(tmp_path / "bundle"))
    luck = random.Random(seed)
    with monkeypatch.context() as delayed:
        delayed.setattr(CatchingUp, "soon", lambda *_: None)
        delayed.setattr(updating, "budget_for", lambda _: Budget(luck.choice([0, 10, 1000])))
        for _ in range(STEPS):
            depot.step()
    depot.give_what_stands(*fresh)
    found, expected = state(api, context), state(*fresh)
    wrong = {
        key: (found.get(key), expected.get(key)) for key in found | expected if found.get(key) != expected.get(key)
    }
    assert not wrong, "\n".join([*depot.story, str(wrong)])
