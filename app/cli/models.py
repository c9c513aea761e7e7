"""surgewatch model"""

from typing import Annotated

import typer

from app.cli.base import new_command, print_columns
from app.cli.opening import open_context
from app.folding import search_key
from app.inverter.topologies import BridgeName
from app.progress import progress
from app.schemas.models import ModelKind
from app.services.access.principals import COMMAND_LINE
from app.services.bundles import catalogue, refreshing
from app.services.context import Context
from app.services.fleet import worklist
from app.services.outcomes import learning

command = new_command("Choose which bundles are live, and refit them to the fleet's outcomes.")
PartNumber = Annotated[str | None, typer.Option(help="For devices with this part number, not the whole fleet.")]


@command.command()
def use(
    dir_or_id: str,
    part_number: PartNumber = None,
    force: Annotated[bool, typer.Option("--force", help="Even if it was not better than the shipped model.")] = False,
) -> None:
    """Make a bundle live on every worker. The id of an earlier one rolls back."""
    context = open_context()
    manifest = catalogue.use_bundle(context, dir_or_id, part_number, force).manifest
    scope = f"part number {part_number}" if part_number else "the fleet"
    scope += f", on {manifest.topology} inverters" if manifest.topology else ""
    typer.echo(f"{manifest.id} (trained on: {manifest.trained_on}) is live for {scope}; {_refresh(context)}")
    for model in catalogue.list_models(context, COMMAND_LINE):
        is_rival = (model.kind, model.topology) == (manifest.kind, manifest.topology) and model.id != manifest.id
        if is_rival and model.live_for_part_numbers and not part_number:
            typer.echo(f"{', '.join(model.live_for_part_numbers)} stay on {model.id}; see `surgewatch model reset`.")
    if part_number and search_key(part_number) not in map(
        search_key, worklist.list_part_numbers(context, COMMAND_LINE)
    ):
        typer.echo(f"No device has the part number {part_number} yet.")


@command.command()
def reset(
    kind: ModelKind,
    part_number: PartNumber = None,
    topology: Annotated[BridgeName | None, typer.Option(help="Only this bridge's classifier, not all.")] = None,
) -> None:
    """Put a part number back on the fleet's bundle, or the fleet back on the shipped one."""
    context = open_context()
    catalogue.reset_bundle(context, kind, part_number, topology)
    typer.echo(f"Reset; {_refresh(context)}")


@command.command("list")
def list_models() -> None:
    """List shipped and stored bundles."""
    rows: list[list[object]] = []
    for model in catalogue.list_models(open_context(), COMMAND_LINE):
        live = ", ".join(["fleet"] * model.live_for_fleet + model.live_for_part_numbers)
        made = "shipped" if model.shipped else model.manifest.created_at.date()
        rows.append([model.id, model.trained_on, made, live or None, model.topology])
    print_columns(["id", "trained on", "made", "live for", "topology"], rows)


@command.command()
def learn() -> None:
    """Refit the forecasts to the fleet's outcomes now, as a running service does each day."""
    context = open_context()
    calibration = learning.learn_now(context)
    for technology, sets in calibration.factors.items():
        measured, unmeasured = sets.measured.named(), sets.unmeasured.named()
        rows: list[list[object]] = [[*name, measured.get(name), unmeasured.get(name)] for name in unmeasured | measured]
        print_columns([f"{technology}: factor for", "", "where wear is measured", "where it is not"], rows)
    learnt = f"Learnt from {calibration.failures} failure(s) in {calibration.module_years:,.1f} module-years"
    typer.echo(f"{learnt}; {refreshing.refresh_all(context, progress)} forecasts refreshed")


def _refresh(context: Context) -> str:
    learning.learn_if_due(context)
    return f"{refreshing.refresh_all(context, progress)} forecasts refreshed"
