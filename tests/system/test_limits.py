import json
import resource
import socket

import pytest

from tests.support import Api, waveform

pytestmark = pytest.mark.only("sqlite")
MIB = 2**20


def first_line(server, token, path, headers, body=b""):
    """The answer to a request whose body is never finished."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as link:
        link.sendall(
            f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n{headers}\r\n\r\n".encode() + body
        )
        return link.recv(4096).split(b"\r\n")[0].decode()


def test_token_and_size_are_checked_before_the_body_is_read(start, token):
    with start(body_timeout_s=0.5) as server:
        path = "/v1/devices/a/measurements"
        assert "401" in first_line(server, "wrong", path, "Content-Length: 100")
        assert "413" in first_line(server, token, path, f"Content-Length: {10**10}")
        assert "413" in first_line(server, token, path, "Transfer-Encoding: chunked", b"50000\r\n" + b" " * 0x50000)
        assert "413" in first_line(server, "", "/sign-in", f"Content-Length: {MIB}")
        assert "408" in first_line(server, token, path, "Content-Length: 100", b"{")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_large_bodies_under_a_memory_cap(start, token):
    with start() as server:
        client = server.client(token)
        Api(client).device("i", "inverter")
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (1000 * MIB,) * 2)
        start_of_samples = b'{"sample_rate_hz": 1, "channels": {"u_ab": ['
        bodies = {
            "bytes": (b" " * MIB for _ in range(70)),
            "values": start_of_samples + b"0," * 20_000_000,
            "nested": b"[" * 10_000_000,
            "objects": start_of_samples + b"{}," * 5_000_000,
            "strings": start_of_samples + b'"ab",' * 5_000_000,
            "at most 1000000 items": start_of_samples + b"0," * 1_000_000 + b"0]}}",
            "u_ab.0": start_of_samples + b"null," * 900_000 + b"0]}}",
        }
        for message, body in bodies.items():
            response = client.post("/v1/devices/i/waveforms", content=body)
            assert response.status_code in (413, 422) and message in response.text, message
            assert len(response.content) < 2000
        longest = waveform("T5")
        longest["channels"] = {name: (row[-64:] * 15_625) for name, row in longest["channels"].items()}
        assert client.post("/v1/devices/i/waveforms", json=longest).json()["diagnosis"]["label"] == "T5"


def test_logs_are_json_with_request_ids_and_no_token(start, token):
    with start() as server:
        response = server.client(token).get(f"/v1/devices/{token}?token={token}", headers={"X-Request-ID": "trace-1"})
    assert response.headers["x-request-id"] == "trace-1"
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert [line["status"] for line in lines if line.get("request_id") == "trace-1"] == [422]
    assert token not in server.log.read_text()
