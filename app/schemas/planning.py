"""Expected replacements."""

from typing_extensions import TypedDict


class Count(TypedDict):
    """With a 90 % range."""

    expected: float
    low: int
    high: int


class Horizon(Count):
    """The parts to order. `failures` are those failed already, and those that will if nothing is done."""

    days: int
    failures: Count


class PlanLine(TypedDict):
    """Modules `due_now` (failed or replace) count in every horizon; those with `no_estimate` await a refresh."""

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
    curve: list[Horizon]
    failures_learnt_from: int
    module_years_learnt_from: float
    models: list[dict[str, str]]
