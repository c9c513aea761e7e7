import pytest

from app.gateway import settings
from app.gateway.spool import Spool


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "g.toml").write_text(f'[service]\nurl = "http://127.0.0.1:9"\n{text}')
        return settings.load(tmp_path / "g.toml")

    return loaded


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path / "gateway.db")
