"""A stored diagnosis as the model gave it, and as it counts after a person has labelled or voided it."""

from collections.abc import Sequence

import orjson

from app.findings import Finding, Status, finding
from app.inverter.topologies import CONDITION_OF
from app.inverter.verdict import Diagnosis
from app.schemas.base import voided_view
from app.schemas.waveforms import Confirmed, DiagnosisView, StoredDiagnosis, diagnosis_view
from app.storage.diagnoses import DiagnosisRow
from app.times import iso, iso_or_none
from app.wording import reasons

_STATUS_OF: dict[str, Status] = {"healthy": "ok", "fault": "failed", "unrecognised": "watch"}


def stored_view(row: DiagnosisRow) -> StoredDiagnosis:
    view: StoredDiagnosis = {"topology": "two_level"} | orjson.loads(row.body)
    confirmed = (
        Confirmed(label=row.label, at=iso(row.labelled_at or 0), by=row.labelled_by or "") if row.label else None
    )
    view.update(
        {
            "id": row.id,
            "captured_at": iso_or_none(row.captured_at),
            "received_at": iso(row.received_at),
            "event_id": row.event_id,
            "file_name": row.file_name,
            "mapping": row.mapping,
            "confirmed": confirmed,
            "voided": voided_view(row.voided_at, row.voided_by, row.void_reason),
        }
    )
    return view


def effective_view(row: DiagnosisRow) -> DiagnosisView:
    view: DiagnosisView = {"topology": "two_level"} | orjson.loads(row.body)
    if row.label is None:
        return view
    said = finding("labelled", by=row.labelled_by, label=row.label)
    if row.label == view["label"]:
        return with_findings(view, last=[said])
    condition = CONDITION_OF.get(row.label)
    if condition is None:
        return diagnosis_view(
            Diagnosis("unrecognised", (said,), fundamental_hz=view["fundamental_hz"]), view["topology"], view["model"]
        )
    found = Diagnosis(
        "fault" if condition.open_switches else "healthy", (said,), condition, (), None, view["fundamental_hz"]
    )
    return diagnosis_view(found, view["topology"], view["model"])


def combined_view(latest: DiagnosisView, faults: Sequence[DiagnosisView]) -> DiagnosisView:
    """Return `latest`, extended by the switches that the other faults since the last repair have shown open.

    After T1 and then T4 the label is T1T4. Three or more switches are none of the classifier's conditions, and have no
    category or code. A fault that is only a choice among labels is noted, unless the open switches explain it.
    """
    views = [latest, *faults]
    switches = sorted({switch for view in views for switch in view["open_switches"]})
    if not switches:
        return latest
    choices = ([each["label"] for each in view["candidates"]] for view in views if view["outcome"] == "ambiguous")
    unexplained = [
        labels
        for labels in choices
        if not any(set(CONDITION_OF[label].open_switches) <= set(switches) for label in labels)
    ]
    notes = [finding("further_fault", labels=labels) for labels in unexplained[:1]]
    if switches == latest["open_switches"]:
        return with_findings(latest, first=notes)
    label = "".join(switches)
    condition = CONDITION_OF.get(label)
    together: DiagnosisView = latest | {
        "outcome": "fault",
        "label": label,
        "open_switches": switches,
        "category": condition.category if condition else None,
        "code": condition.code if condition else None,
        "confidence": None,
        "candidates": [],
    }
    return with_findings(together, first=[*notes, finding("faults_add_up", switches=switches)])


def with_findings(
    view: DiagnosisView, first: list[Finding] | None = None, last: list[Finding] | None = None
) -> DiagnosisView:
    first, last = first or [], last or []
    return view | {
        "findings": first + view["findings"] + last,
        "reasons": reasons(first) + view["reasons"] + reasons(last),
    }


def derive_status(row: DiagnosisRow) -> None:
    """Set the row's status and open switches.

    The status is None if the capture is voided, has no signal, may or may not be healthy, or is labelled `other`.
    """
    view = effective_view(row)
    row.status, row.switches = _STATUS_OF.get(view["outcome"]), " ".join(view["open_switches"])
    if view["outcome"] == "ambiguous" and all(each["label"] != "healthy" for each in view["candidates"]):
        row.status = "failed"
    if row.voided_at is not None or row.label == "other":
        row.status = None
