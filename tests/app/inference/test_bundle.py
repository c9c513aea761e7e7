import json
import shutil

import pytest

from app.errors import Invalid
from app.inference.bundle import SHIPPED, load_bundle, shipped_bundle
from app.inference.versions import FEATURE_SETS, FeatureSet, newest_version
from app.varistor.forecast import forecast_modules
from app.varistor.reading import Limits, Reading
from app.varistor.summary import summarise


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "life", tmp_path / "bundle")


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("kind", ["life", "faults"])
def test_shipped_bundles_say_that_they_are_simulated_and_hold_no_paths(kind):
    bundle = shipped_bundle(kind)
    assert bundle.manifest.trained_on == "simulated"
    assert b"site-packages" not in bundle.onnx


def test_a_cut_file_is_refused(folder):
    (folder / "model.onnx").write_bytes((folder / "model.onnx").read_bytes()[:-1])
    with pytest.raises(Invalid, match="checksum"):
        load_bundle(folder)


@pytest.mark.parametrize(
    ("changes", "message"), [({"feature_version": 99}, "feature version 99"), ({"seed": "x"}, "damaged: seed")]
)
def test_a_mismatched_manifest_is_refused(folder, changes, message):
    edit_manifest(folder, **changes)
    with pytest.raises(Invalid, match=message):
        load_bundle(folder)


def test_a_model_of_the_other_kind_is_refused(folder):
    other = shipped_bundle("faults")
    (folder / "model.onnx").write_bytes(other.onnx)
    edit_manifest(folder, sha256=other.manifest.sha256, id=other.manifest.id.replace("faults", "life"))
    with pytest.raises(Invalid, match="does not run as a life model"):
        load_bundle(folder)


def test_a_bundle_keeps_its_own_features_when_a_newer_version_comes(folder, monkeypatch):
    modules = [(summarise([Reading(k, alpha=50 - k) for k in range(9)]), Limits())]
    before = forecast_modules(modules, load_bundle(folder).life_model)
    monkeypatch.setitem(FEATURE_SETS["life"], 99, FeatureSet(7, 11, None))
    assert newest_version("life") == 99
    assert forecast_modules(modules, load_bundle(folder).life_model) == before
