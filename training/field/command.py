"""surgewatch-train field"""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import common
from training import options
from training.field.monotonicity import require_monotone


def field(
    out: options.Out,
    files: Annotated[
        list[Path] | None, typer.Argument(help="A history, and any device list; without, a fleet is simulated.")
    ] = None,
    parts: Annotated[Path | None, typer.Option(help="The exported parts, for their ratings and limits.")] = None,
    seed: options.Seed = 1,
    steps: options.Steps = None,
    modules: Annotated[int | None, typer.Option(min=100, help="How many to simulate, without files.")] = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="The files hold a simulated fleet.")] = False,
    date_order: common.DateOrderOption = None,
    timezone: common.TimezoneOption = None,
    encoding: common.EncodingOption = None,
    sheet: common.SheetOption = None,
    ignore_column: common.IgnoreOption = None,
) -> None:
    """Train the model of life in days."""
    if not files:
        options.prepare(out)
        from training.field import train_default as default

        bundle, network = default.train_default(modules or default.MODULES, steps or default.STEPS, seed)
        require_monotone(bundle.field_model, seed)
        options.save(bundle, out, "On fresh simulated modules", bundle.manifest.scores)
        default.save_weights(network, out)
        return
    from training.field.own_fleet import read_lives

    lives = read_lives(files, parts, common.table_options(date_order, timezone, encoding, sheet, ignore_column))
    options.prepare(out)
    from training.field.train_own import STEPS, train_own

    bundle, validation = train_own(lives, seed, "simulated" if simulated else "simulated_and_user_data", steps or STEPS)
    require_monotone(bundle.field_model, seed)
    options.save(bundle, out, "Cross-validated by device", validation.scores)
    typer.echo(f"\n{validation.verdict()}")
