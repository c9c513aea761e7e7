import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test processes already fill the cores

import pytest
from fastapi.testclient import TestClient

from app.server import create_app
from app.services.access import tokens
from app.services.operations import database
from app.settings import Settings
from benchmarks.rig import Server, postgres_answers, scratch_database
from tests.support import Api, require


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_url(request, tmp_path):
    require(request.param == "sqlite" or postgres_answers(), "PostgreSQL")
    with scratch_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture
def url(empty_url):
    database.migrate(Settings(database_url=empty_url))
    return empty_url


@pytest.fixture
def context(url):
    context = database.open_current(Settings(database_url=url, background_interval_s=60))
    yield context
    context.database.close()


@pytest.fixture
def token(context):
    return tokens.create_token(context, "admin", name="admin")


@pytest.fixture
def client(context, token):
    with TestClient(create_app(context), headers={"Authorization": f"Bearer {token}"}) as client:
        yield client


@pytest.fixture
def api(client):
    return Api(client)


@pytest.fixture
def start(url, tmp_path):
    """Makes real server processes on the test's database; keywords are settings."""

    def server(*command, **settings):
        environment = {f"SURGEWATCH_{name.upper()}": str(value) for name, value in settings.items()}
        return Server(url, tmp_path / "server.log", *([command] if command else []), environment=environment)

    return server


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("ORT_", "XDG_", "MPL")) or name == "CI"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def pytest_configure(config):
    config.addinivalue_line("markers", "only(backend): the test is about one database alone, or about neither")


def pytest_collection_modifyitems(items):
    def applies(item):
        only = item.get_closest_marker("only")
        return (
            not only
            or getattr(item, "callspec", None) is None
            or item.callspec.params.get("empty_url", only.args[0]) == only.args[0]
        )

    items[:] = filter(applies, items)
