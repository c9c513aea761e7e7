"""Findings in words. A sentence is a format string, or a function of the values, which may be findings."""

from collections.abc import Callable, Iterable

from app.findings import Finding
from app.wording import diagnoses, gateways, inverters, measurement_files, storms, varistors

SENTENCES: dict[str, str | Callable[..., str]] = {
    "text": "{text}",  # a sentence that was stored before findings had codes
    "clear_since": "earlier, {earlier}; the readings since are clear of the limits",
    "near_since": "earlier, {earlier}; the readings since are better, but not yet well clear of the limits",
    "silent": lambda since: f"nothing heard since {since[:16] + 'Z' if since else 'it was added'}",
    **gateways.SENTENCES,
    **varistors.SENTENCES,
    **measurement_files.SENTENCES,
    **storms.SENTENCES,
    **diagnoses.SENTENCES,
    **inverters.SENTENCES,
}


def in_words(finding: Finding) -> str:
    sentence = SENTENCES[finding["code"]]
    values = {name: in_words(value) if _is_finding(value) else value for name, value in finding["values"].items()}
    return sentence.format(**values) if isinstance(sentence, str) else sentence(**values)


def _is_finding(value: object) -> bool:
    return isinstance(value, dict) and "code" in value


def reasons(findings: Iterable[Finding]) -> list[str]:
    return list(map(in_words, findings))
