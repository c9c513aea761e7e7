import sys
from pathlib import Path

import pytest

from tests.support import Api, command, decline


@pytest.mark.only("sqlite")
def test_the_examples_work(api, client):
    api.device("line1.spd7")
    api.device("line1.inv1", "inverter")
    document, tried = client.get("/openapi.json").json(), 0
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            name = schema.get("anyOf", [schema])[0].get("$ref", "").rpartition("/")[2]
            for example in document["components"]["schemas"].get(name, {}).get("examples", []):
                values = {each["name"]: each["schema"]["examples"][0] for each in operation.get("parameters", [])}
                assert client.request(method, path.format(**values), json=example).is_success, (path, example)
                tried += 1
    assert tried >= 8


def test_schemathesis_finds_no_500(start, token, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with start() as server:
        api = Api(server.client(token))
        api.device("line1.spd7")
        api.device("line1.inv1", "inverter")
        api.feed("line1.spd7", decline(61))
        result = command(
            *("run", f"{server.address}/openapi.json", "--header", f"Authorization: Bearer {token}"),
            *("--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"),
            *("--phases", "examples,coverage,fuzzing", "--max-examples", "20", "--seed", "1"),
            # A made-up address would be called by the next alert.
            *("--exclude-name", "POST /v1/webhooks"),
            program=Path(sys.executable).with_name("schemathesis"),
        )
    assert result.returncode == 0, result.stdout[-6000:]
