import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from standardwebhooks import Webhook

from tests.support import Api, eventually


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append((self.path, dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.seen, server.status = [], 307
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def test_a_signed_webhook_is_retried_across_a_restart_and_not_redirected(start, token, receiver):
    with start(background_interval_s=0.1) as server:
        api = Api(server.client(token))
        hook = api.post("webhooks", {"url": f"http://127.0.0.1:{receiver.server_port}/hook"})
        assert "secret" not in api.get("webhooks")["items"][0]
        api.device("a", site="北京")
        api.feed("a", [{"surge_count": 0, "alpha": 10}])
        deliveries = f"webhooks/{hook['id']}/deliveries"
        eventually(lambda: api.get(deliveries)["items"][0]["last_result"] == "HTTP 307")
    receiver.status = 204
    with start(background_interval_s=0.1) as server, start(background_interval_s=0.1):
        api = Api(server.client(token))
        eventually(lambda: api.get(deliveries)["items"][0]["delivered_at"])
        api.post("devices/a/replacements")
        eventually(lambda: len(receiver.seen) >= 3)
    events = [Webhook(hook["secret"]).verify(body, headers) for _, headers, body in receiver.seen]
    assert [event["type"] for event in events] == ["alert.opened", "alert.opened", "alert.closed"]
    assert (events[0]["data"]["site"], {path for path, _, _ in receiver.seen}) == ("北京", {"/hook"})
    assert receiver.seen[0][1]["webhook-id"] == receiver.seen[1][1]["webhook-id"]


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("address", ["file:///tmp/x", "nonsense", "http://169.254.7.7/", "http://[fe80::7]/"])
def test_addresses_that_are_refused(client, address):
    assert client.post("/v1/webhooks", json={"url": address}).status_code == 422
