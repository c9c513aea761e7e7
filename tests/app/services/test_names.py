"""Spellings of a part or site that differ in case, width or spaces are one name."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.script import ScriptDirectory

from app.folding import name_key
from app.inference.bundle import shipped_bundle
from app.services.access import tokens
from app.services.bundles import catalogue
from app.storage import bundles, names, schema
from app.storage.database import Database
from app.storage.tables import events

ADDRESS = "mailto://127.0.0.1:9?from=a@example.org&to=desk@example.org"


def places(api):
    return {(each["site"], each["part_number"]) for each in api.get("devices")["items"]}


def test_what_counts_as_one_name():
    assert len(set(map(name_key, ["DG-275", "dg-275", "ＤＧ－２７５", " DG - 275", "DG-\u3000275"]))) == 1
    assert len(set(map(name_key, ["Süd", "Sud", "km 1 12", "km 11 2", "DG-275", "DG275"]))) == 6


def test_a_part_in_another_spelling_has_its_limits_and_bundle_and_nothing_is_split(api, context):
    api.call("PUT", "parts/DG-275", {"leakage_limit_ua": 10})
    api.device("a", site="North Junction", part_number="DG-275")
    api.device("b", site="northjunction", part_number="dg-275")
    assert api.feed("b", [{"surge_count": 0, "leakage_ua": 15}])["status"] == "replace"
    replacement = {"part_number": "ｄｇ-275", "event_id": "e1", "reason": "failed"}
    assert api.post("devices/a/replacements", replacement) == api.post("devices/a/replacements", replacement)
    assert api.call("PUT", "devices/a/modules/1", {"part_number": "Dg -275"})["part_number"] == "DG-275"
    api.post("devices/b/replacements")
    api.call("PUT", "parts/dG-275", {"max_discharge_ka": 40})
    catalogue.use_bundle(context, shipped_bundle("life").manifest.id, "dg-275", False)

    assert places(api) == {("North Junction", "DG-275")}
    assert api.get("parts")["items"] == [api.get("parts/dg-275")]
    assert [each["devices"] for each in api.get("planning", site="NORTHJUNCTION")["items"]] == [2]
    assert "northjunction" not in json.dumps(api.get("report"))
    assert api.get("survival", part_number="dg-275")["modules"] == 4
    assert [part for each in api.get("models")["items"] for part in each["live_for_part_numbers"]] == ["DG-275"]
    assert api.post("subscriptions", {"url": ADDRESS, "site": "north  junction"})["site"] == "North Junction"
    assert api.http.post("/v1/subscriptions", json={"url": ADDRESS, "site": "NorthJunction"}).status_code == 409
    catalogue.reset_bundle(context, "life", "dg-275")
    assert not any(each["live_for_part_numbers"] for each in api.get("models")["items"])


def test_one_file_has_one_spelling_and_a_dry_run_fixes_none(api):
    text = (
        "device_id,site,module,part_number,surge_count,alpha\na,East,1,Px,0,50\na,East,2,PX,0,50\nb,EAST,1,p x,0,50\n"
    )
    assert api.http.post("/v1/imports?dry_run=true", files={"file": text.lower().encode()}).json()["dry_run"]
    assert api.upload(text).is_success
    assert (places(api), len(api.get("parts")["items"])) == ({("East", "Px")}, 1)
    assert api.upload(text).json()["id"] is None


def test_a_transaction_asks_once_for_each_name(context):
    statements = []
    with context.database.write() as connection:
        sa.event.listen(connection, "before_cursor_execute", lambda *_: statements.append(1))
        assert {names.spelling(connection, "site", each) for each in ["East", "EAST"] * 5000} == {"East"}
    assert len(statements) == 3


def test_writers_at_the_same_time_agree(context):
    def spell(typed):
        with context.database.write() as connection:
            return names.spelling(connection, "site", typed)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(spell, ["East", "EAST", "east", "e ast"]))) == 1


def test_a_spelling_can_be_corrected_and_an_earlier_import_still_undone(api, context):
    api.device("a", site="South")
    done = api.upload("device_id,site,part_number\na,northjunction,dg-275\n").json()
    api.call("PUT", "parts/dg-275", {"leakage_limit_ua": 10})
    api.post("subscriptions", {"url": ADDRESS, "site": "northjunction"})
    catalogue.use_bundle(context, shipped_bundle("life").manifest.id, "dg-275", False)
    for page in ("/?site=northjunction", "/parts/dg-275"):
        assert 'data-api="/v1/spelling"' in api.http.get(page).text
    for kind, name in (("site", "North Junction"), ("part_number", "DG-275")):
        api.call("PUT", "spelling", {"kind": kind, "name": name})
    assert api.device("b", site="northjunction", part_number="dg-275")["limits"]["leakage_limit_ua"] == 10
    assert places(api) == {("North Junction", "DG-275")}
    assert len(api.get("devices", q="north junction")["items"]) == 2
    assert [each["part_number"] for each in api.get("parts")["items"]] == ["DG-275"]
    assert api.get("subscriptions")["items"][0]["site"] == "North Junction"
    assert len(api.get("events", kind="name.corrected")["items"]) == 2
    with context.database.read() as connection:
        assert list(bundles.live(connection)) == [("life", "DG-275")]
    api.call("DELETE", f"imports/{done['id']}")
    assert ("South", None) in places(api)


@pytest.mark.parametrize(("name", "prefix", "status"), [("West", None, 404), (" ", None, 404), ("EAST", "a", 403)])
def test_only_a_known_name_can_be_corrected_and_only_for_the_whole_fleet(api, context, name, prefix, status):
    api.device("a", site="East")
    headers = {"Authorization": f"Bearer {tokens.create_token(context, 'maintainer', prefix)}"}
    assert api.http.put("/v1/spelling", json={"kind": "site", "name": name}, headers=headers).status_code == status


def test_the_upgrade_unifies_what_is_stored_and_keeps_the_stricter_limits(empty_url):
    database, config = Database(empty_url), schema._config()
    first = {"leakage_limit_ua": 30, "alpha_end_of_life": 25, "u_1ma_new_v": 430}
    second = {"leakage_limit_ua": 10, "alpha_end_of_life": 22, "u_1ma_new_v": 470, "max_discharge_ka": 40}
    with database.migration() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, ScriptDirectory.from_config(config).get_revision("0011").down_revision)
        old = sa.MetaData()
        old.reflect(connection)

        def add(table, **values):
            required = (each for each in old.tables[table].c if not each.nullable and each.server_default is None)
            blanks = {each.name: each.type.python_type() for each in required}
            connection.execute(old.tables[table].insert().values(blanks | values))

        for age, (key, site, part) in enumerate([("b", "North End", "DG-275"), ("a", "northend", "ｄｇ-275")]):
            add("devices", id=key, kind="varistor", site=site, part_number=part, created_at=age, policy_id="p")
            add("modules", device_id=key, id="0", part_number=part)
        add("devices", id="c", kind="varistor", site="South", part_number="other", policy_id="p")
        add("subscriptions", id="s", site="NORTH END")
        for part, limits in (("DG-275", first), ("dg-275", second)):
            add("parts", part_number=part, limits=json.dumps(limits))
        for kind, part, bundle in (("life", "DG-275", "x"), ("life", "dg-275", "y"), ("field", "dg-275", "z")):
            add("live_bundles", kind=kind, part_number=part, bundle_id=bundle)
    schema.migrate(database)

    with database.write() as connection:

        def rows(query):
            return [tuple(row) for row in connection.execute(sa.text(query))]

        assert rows("SELECT site, part_number, policy_id FROM devices ORDER BY id") == [
            *[("North End", "DG-275", None)] * 2,
            ("South", "other", "p"),
        ]
        assert rows("SELECT search FROM devices WHERE id = 'a'") == [("a north end dg-275",)]
        assert rows("SELECT DISTINCT part_number FROM modules") == [("DG-275",)]
        assert rows("SELECT site FROM subscriptions") == [("North End",)]
        ((part, limits),) = rows("SELECT part_number, limits FROM parts")
        assert (part, json.loads(limits)) == ("DG-275", second | {"alpha_end_of_life": 25, "u_1ma_new_v": 430})
        assert bundles.live(connection) == {("life", "DG-275"): "x", ("field", "DG-275"): "z"}
        told = {row.kind: row.before for row in connection.execute(sa.select(events))}
        assert told["part.merged"] == {"entries": {"DG-275": first, "dg-275": second}}
        assert told["model.switched"] == {"bundle": "y"}
        assert [names.spelling(connection, "site", each) for each in ("north end", "SOUTH")] == ["North End", "South"]
    database.close()


def test_a_devices_rows_may_spell_its_site_and_part_in_several_ways(api):
    assert api.upload("device_id,site,part_number,surge_count\na,North,DG-275,1\na,NORTH,dg-275,2\n").is_success
    assert [api.get("devices/a")[name] for name in ("site", "part_number")] == ["North", "DG-275"]
