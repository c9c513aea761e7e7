"""A diagnosis in a few words, for a heading or a table's cell."""

from app.schemas.waveforms import DiagnosisView


def verdict(diagnosis: DiagnosisView) -> str:
    """Say what is open, or as much of it as the diagnosis knows."""
    if diagnosis["open_switches"]:
        return f"{' and '.join(diagnosis['open_switches'])} open"
    found = {each["code"]: each["values"] for each in diagnosis["findings"]}
    outcome = diagnosis["outcome"].replace("_", " ")
    if "clamp_diode" in found:
        return "{}: clamp diode {diode} suspected".format(outcome, **found["clamp_diode"])
    if "leg_and_side" in found:
        return "{}: leg {leg}, {side} side".format(outcome, **found["leg_and_side"])
    if outcome == "ambiguous":
        return f"{outcome}: {' or '.join(each['label'] for each in diagnosis['candidates'])}"
    return outcome
