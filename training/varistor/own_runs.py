"""The user's history file as runs: each module ends in a failure, or is unfinished."""

from collections.abc import Sequence

from app.errors import Invalid
from app.formats.tables.history import FleetFile
from app.formats.tables.module_histories import module_histories
from app.varistor.alpha_history import MIN_POINTS
from app.varistor.reading import Limits, Reading
from app.varistor.rules import assess, status_of
from app.varistor.summary import replay
from training.varistor.runs import Run, samples_of

MIN_FAILED_RUNS = 4


def run_from_readings(name: str, readings: Sequence[Reading], limits: Limits, batch: str, seen_from_new: bool) -> Run:
    """Order the readings as the service does, and cut them at the first failure that the next does not undo.

    A failure is undone by a reading that is well clear of the limits. Without a failure the run is unfinished.
    """
    ordered, failed, healthy = [], [], []
    for summary, reading in replay(readings, seen_from_new):
        found = assess(summary, limits)
        ordered.append(reading._replace(surge_count=summary.position, counter_epoch=None, time_trusted=False))
        failed.append(status_of(found.findings) == "failed")
        near_u_limit = abs(found.u_1ma_drift or 0) > 0.8 * limits.u_1ma_drift_limit
        healthy.append(not failed[-1] and not near_u_limit and (found.health is None or found.health > 0.15))
    end = next((k for k in range(len(ordered)) if failed[k] and not any(healthy[k + 1 : k + 2])), None)
    kept = [reading._replace(measured_at=None, received_at=k) for k, reading in enumerate(ordered)]
    return Run(name, kept if end is None else kept[: end + 1], end is not None, limits, batch, seen_from_new)


def runs_from_file(file: FleetFile, limits: Limits) -> list[Run]:
    """Make a run of each module that has readings."""
    return [
        run_from_readings(
            history.device_id + (f" module {history.module}" if history.module else ""),
            history.readings,
            history.limits,
            history.batch,
            history.seen_from_new,
        )
        for history in module_histories(file, limits)
        if history.readings
    ]


def usable_runs(runs: Sequence[Run]) -> list[Run]:
    """Keep the runs that give at least one sample. Raises Invalid if fewer than MIN_FAILED_RUNS of them failed."""
    usable = [run for run in runs if len(samples_of([run]))]
    failed = sum(run.failed for run in usable)
    if failed < MIN_FAILED_RUNS:
        raise Invalid(
            f"training needs at least {MIN_FAILED_RUNS} runs that end in a failure after {MIN_POINTS} or more "
            f"readings of alpha, and a dozen is better; {failed} of the file's {len(runs)} do. A run has failed "
            f"once alpha is at or below {runs[0].limits.alpha_end_of_life:g} (see --alpha-end-of-life), "
            "U_1mA is past its limit, or disconnected is true"
        )
    return usable
