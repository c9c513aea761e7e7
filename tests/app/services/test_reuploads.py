"""A file that is uploaded again in another way takes the place of its earlier diagnosis."""

import pytest

from app.services.access import tokens
from tests.support import RATE, bridge

WRONG, RIGHT = ("u_bc=A", "u_ca=B", "u_ab=C"), ("u_ab=A", "u_bc=B", "u_ca=C")
CURRENTS, SECOND_FEEDER = ("i_a=D", "i_b=E", "i_c=F"), ("u_ab=G", "u_bc=H", "u_ca=J")


@pytest.fixture
def upload(api):
    columns = [*bridge("T1").values(), *bridge("T1", ("i_a", "i_b", "i_c")).values(), *bridge("healthy").values()]
    rows = (",".join(map(str, (k / RATE, *row))) for k, row in enumerate(zip(*columns, strict=True)))
    text = "\n".join(["time,A,B,C,D,E,F,G,H,J", *rows])
    for name in "ij":
        api.device(name, "inverter")

    def send(mapping, device="i", headers=None, **fields):
        form = {"files": {"file": ("r.csv", text)}, "data": {"channel": mapping, **fields}, "headers": headers}
        return api.call("POST", f"devices/{device}/waveforms/file", **form)

    return send


def switches(api):
    return api.get("devices/i")["diagnosis"]["open_switches"]


def last_code(answer):
    return answer["diagnosis"]["findings"][-1]["code"]


def voided(api, device="i"):
    return {each["id"] for each in api.get(f"devices/{device}/diagnoses")["items"] if each["voided"]}


def test_the_last_mapping_counts_even_if_it_was_the_first(api, upload):
    wrong, right = upload(WRONG), upload(RIGHT)
    assert (switches(api), voided(api), last_code(right)) == (["T1"], {wrong["id"]}, "replaces_capture")
    assert [each["message"] for each in api.alerts()] == ["open switch: T1"]
    again = upload(WRONG)
    assert (switches(api), voided(api), again["id"]) == (["T3"], {right["id"]}, wrong["id"])
    api.call("DELETE", f"devices/i/diagnoses/{right['id']}/void")
    upload(WRONG)
    assert (switches(api), voided(api)) == (["T1", "T3"], set())
    kinds = [each["kind"] for each in api.get("events", device_id="i")["items"]]
    assert (kinds.count("diagnosis.voided"), kinds.count("diagnosis.restored")) == (2, 2)


def test_the_other_set_and_another_devices_feeder_stay(api, upload):
    voltages = upload(RIGHT)
    upload(CURRENTS)
    upload(SECOND_FEEDER, "j")
    assert voided(api) == voided(api, "j") == set()
    upload(SECOND_FEEDER)
    assert voided(api) == {voltages["id"]}


@pytest.mark.parametrize(
    "mended", [{"mapping": ("i_a=-A", "i_b=B", "i_c=C")}, {"mapping": RIGHT, "rotation": "reverse"}], ids=str
)
def test_another_quantity_or_rotation_replaces_too(api, upload, mended):
    first = upload(RIGHT)
    upload(**mended)
    assert voided(api) == {first["id"]}


def test_what_a_person_has_confirmed_or_voided_stays_so(api, upload):
    right = upload(RIGHT)
    api.call("PUT", f"devices/i/diagnoses/{right['id']}/label", {"label": "T1"})
    wrong = upload(WRONG)
    assert (voided(api), last_code(wrong)) == (set(), "same_file_before")
    api.post(f"devices/i/diagnoses/{wrong['id']}/void")
    assert (last_code(upload(WRONG)), voided(api)) == ("voided", {wrong["id"]})


def test_a_terminal_voids_nothing(api, context, upload):
    upload(RIGHT)
    headers = {"Authorization": f"Bearer {tokens.create_token(context, 'terminal')}"}
    assert (last_code(upload(SECOND_FEEDER, headers=headers)), switches(api)) == ("same_file_before", ["T1"])


def test_a_label_protects_its_capture_while_the_device_has_another_topology(api, upload):
    right = upload(RIGHT)
    api.call("PUT", f"devices/i/diagnoses/{right['id']}/label", {"label": "T1"})
    api.device("i", "inverter", topology="npc")
    upload(SECOND_FEEDER)
    api.device("i", "inverter", topology="two_level")
    assert (switches(api), voided(api)) == (["T1"], set())


def test_voiding_an_upload_brings_back_the_one_that_it_replaced(api, upload):
    right, wrong, sound = upload(RIGHT), upload(WRONG), upload(SECOND_FEEDER)
    assert api.alerts() == []
    answer = api.post(f"devices/i/diagnoses/{sound['id']}/void")
    assert answer["findings"][-1] == {"code": "restores_capture", "values": {"id": wrong["id"]}}
    assert (switches(api), voided(api)) == (["T3"], {right["id"], sound["id"]})
    api.post(f"devices/i/diagnoses/{wrong['id']}/void")
    assert (switches(api), voided(api)) == (["T1"], {wrong["id"], sound["id"]})
    assert [each["message"] for each in api.alerts()] == ["open switch: T1"]


def test_two_uploads_that_replaced_each_other_can_both_be_voided(api, upload):
    right, wrong, _ = upload(RIGHT), upload(WRONG), upload(RIGHT)
    for each in (right, wrong):
        api.post(f"devices/i/diagnoses/{each['id']}/void")
    assert (voided(api), api.alerts()) == ({right["id"], wrong["id"]}, [])


def test_an_alert_leaves_out_how_the_file_was_read(api):
    api.device("i", "inverter")
    text = "\n".join(["Uab,Ubc,Uca", *(",".join(map(str, row)) for row in zip(*bridge("T1").values(), strict=True))])
    answer = api.call(
        "POST", "devices/i/waveforms/file", files={"file": ("r.csv", text)}, data={"sample_rate_hz": RATE}
    )
    assert last_code(answer) == "channels_mapped"
    assert [each["message"] for each in api.alerts()] == ["open switch: T1"]
