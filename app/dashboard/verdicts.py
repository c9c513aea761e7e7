"""A diagnosis in words: a few for a heading or a table's cell, and its reasons by kind."""

from app.inverter.half_waves import EVIDENCE
from app.inverter.verdict import LOCATED
from app.schemas.waveforms import DiagnosisView
from app.services.inverters.views import labelled_diode
from app.wording.lists import listed


def verdict(diagnosis: DiagnosisView) -> str:
    """Say what is open, or as much of it as the diagnosis knows."""
    if diagnosis["open_switches"]:
        return f"{listed(diagnosis['open_switches'])} open"
    if diode := labelled_diode(diagnosis):
        return f"clamp diode {diode} open"
    found = {each["code"]: each["values"] for each in diagnosis["findings"]}
    outcome = diagnosis["outcome"].replace("_", " ")
    if "clamp_diode" in found:
        return "{}: clamp diode {diode} suspected".format(outcome, **found["clamp_diode"])
    if "leg_and_side" in found:
        return "{}: leg {leg}, {side} side".format(outcome, **found["leg_and_side"])
    if "indicator_moved" in found and outcome in ("healthy", "unclassified"):
        return "no open switch, but indicators have risen" if outcome == "healthy" else "indicators have risen"
    if outcome == "ambiguous":
        return f"{outcome}: {' or '.join(each['label'] for each in diagnosis['candidates'])}"
    return outcome


def evidence(diagnosis: DiagnosisView) -> list[str]:
    """Return the reasons that say why a fault was named or placed."""
    pairs = zip(diagnosis["findings"], diagnosis["reasons"], strict=False)
    return [reason for each, reason in pairs if each["code"] in (*EVIDENCE, *LOCATED)]
