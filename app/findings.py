"""A finding is a code with values. Code decides by the code; `wording` puts it into words."""

from typing import Any, Literal

from typing_extensions import TypedDict

Status = Literal["failed", "replace", "watch", "unknown", "ok"]
STATUSES: tuple[Status, ...] = ("failed", "replace", "watch", "unknown", "ok")  # most urgent first


class Finding(TypedDict):
    code: str
    values: dict[str, Any]


def finding(code: str, /, **values: Any) -> Finding:
    return {"code": code, "values": values}
