import re

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from app.api.routing import v1_router
from app.server import create_app
from app.services.access import tokens
from app.storage.tables import tokens as token_table

ALLOWED = {
    "POST /v1/gateway-reports": {"terminal", "maintainer"},
    "POST /v1/devices/{device_id}/measurements": {"terminal", "maintainer"},
    "POST /v1/devices/{device_id}/measurements/file": {"terminal", "maintainer"},
    "POST /v1/measurements": {"terminal", "maintainer"},
    "POST /v1/devices/{device_id}/waveforms": {"terminal", "maintainer"},
    "POST /v1/devices/{device_id}/waveforms/file": {"terminal", "maintainer"},
    "POST /v1/devices/{device_id}/waveforms/file/channels": {"terminal", "maintainer"},
}


def bearer(context, role, prefix=None):
    return {"Authorization": f"Bearer {tokens.create_token(context, role, prefix)}"}


def operations(client):
    paths = client.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in paths if path.startswith("/v1") for method in paths[path]]


def test_every_route_needs_a_token_and_its_role(client, context):
    roles = {role: bearer(context, role) for role in ("terminal", "viewer", "maintainer")}
    for method, path in operations(client):
        usual = (
            set()
            if re.search("webhooks|tokens|subscription", path)
            else {"viewer", "maintainer"}
            if method == "GET"
            else {"maintainer"}
        )
        address = re.sub(r"{\w+}", "1", path)
        for header in ("", "Bearer", "Bearer wrong", "Basic eDp5"):
            response = client.request(method, address, headers={"Authorization": header})
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
        let_in = {
            role
            for role, headers in roles.items()
            if client.request(method, address, headers=headers).status_code != 403
        }
        assert let_in == ALLOWED.get(f"{method} {path}", usual), (method, path)


def test_a_prefix_matches_whole_segments_and_hides_the_rest(api, client, context):
    for name in ("line1", "line1.a", "line10", "LINE1.a"):
        api.device(name, site=name)
        api.feed(name, [{"surge_count": 0, "alpha": 4}])
    other_alert = api.alerts(device_id="line10")[0]["id"]
    client.headers.update(bearer(context, "admin", "line1"))
    assert {each["id"] for each in api.get("devices")["items"]} == {"line1", "line1.a"}
    assert {each["device_id"] for each in api.alerts()} == {"line1", "line1.a"}
    assert api.get("planning")["total"]["devices"] == 2
    for path in ("/v1/exports/history.csv", "/v1/exports/worklist.csv", "/", "/alerts", "/planning"):
        assert "line1.a" in client.get(path).text and "line10" not in client.get(path).text
    for path in (
        "/v1/devices/line10",
        "/v1/devices/line11",
        "/devices/line10",
        "/v1/webhooks",
        "/v1/exports/history.csv?device_id=line10",
    ):
        assert client.get(path).status_code == 403
    assert client.post(f"/v1/alerts/{other_alert}/acknowledge").status_code == 404
    assert api.upload("device_id\nline10\n").status_code == 403
    items = [{"device_id": name, "surge_count": 1} for name in ("line1.a", "line10", "line11", "line1.b")]
    assert [each["status"] for each in api.post("measurements", {"items": items})["results"]] == [201, 403, 403, 404]


def test_tokens_are_stored_hashed_and_a_revoked_one_stops_at_once(client, context, token):
    with context.database.read() as connection:
        assert token[3:] not in str(connection.execute(sa.select(token_table)).all())
    assert client.get("/v1/devices").status_code == 200
    tokens.revoke_token(context, "admin")
    assert client.get("/v1/devices").status_code == 401


@pytest.mark.only("sqlite")
def test_the_cookie_needs_the_pages_own_token_to_change_anything(client, token):
    del client.headers["Authorization"]
    assert (
        client.post("/sign-in", data={"token": token}, headers={"Origin": "http://elsewhere.example"}).status_code
        == 403
    )
    assert client.post("/sign-in", data={"token": "wrong"}).status_code == 401
    response = client.post("/sign-in", data={"token": token, "target": "//elsewhere.example"}, follow_redirects=False)
    assert response.headers["location"] == "/"
    assert "HttpOnly" in response.headers["set-cookie"] and token not in response.headers["set-cookie"]
    assert client.put("/v1/devices/a", json={"kind": "varistor"}).status_code == 403
    csrf = re.search(r'csrf-token" content="(\w+)', client.get("/").text)[1]
    assert client.put("/v1/devices/a", json={"kind": "varistor"}, headers={"X-CSRF-Token": csrf}).status_code == 201
    cookies = dict(client.cookies)
    client.post("/sign-out")
    client.cookies.update(cookies)
    assert client.get("/v1/devices").status_code == 401


@pytest.mark.only("sqlite")
def test_a_route_that_declares_no_role_is_closed(context, token):
    router, app = v1_router("New"), create_app(context)
    router.get("/forgotten")(lambda: "secret")
    app.include_router(router)
    assert TestClient(app).get("/v1/forgotten", headers={"Authorization": f"Bearer {token}"}).status_code == 403
