"""Expected replacements."""

from typing_extensions import TypedDict


class Horizon(TypedDict):
    days: int
    expected: float
    low: int
    high: int


class PlanLine(TypedDict):
    """Modules `due_now` (failed or replace) count in every horizon; those with `no_estimate` count in none."""

    site: str | None
    part_number: str | None
    devices: int
    due_now: int
    no_estimate: int
    horizons: list[Horizon]


class Plan(TypedDict):
    items: list[PlanLine]
    by_part_number: list[PlanLine]
    total: PlanLine
    models: list[dict[str, str]]
