"""What the training commands share."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from app.errors import Invalid
from app.inference.bundle import Bundle
from training.tables import print_table

Out = Annotated[Path, typer.Option(help="The folder for the bundle.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31)]
Steps = Annotated[int | None, typer.Option(min=20, help="Of the optimiser; fewer for a quick try.")]


def prepare(out: Path | None = None) -> None:
    """Check that the training libraries are installed, and make the output folder, before any long work."""
    if missing := [
        name for name in ("torch", "sklearn", "skl2onnx", "onnxscript", "matplotlib") if not find_spec(name)
    ]:
        raise Invalid(f"training needs {', '.join(missing)}: run `make setup`, or pip install '.[train]'")
    try:
        if out:
            out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"cannot make the folder {out}: {error.strerror}", "--out") from error


def save(bundle: Bundle, out: Path, title: str, scores: dict[str, dict[str, float]]) -> None:
    """Write the bundle to `out`, and print the scores as a table with a row for each key."""
    bundle.save(out)
    columns = list(next(iter(scores.values())))
    rows = [[name, *(each.get(column, "") for column in columns)] for name, each in scores.items()]
    print_table(title, ["", *(column.replace("_", " ") for column in columns)], rows)
    typer.echo(f"\nWrote {bundle.manifest.id} to {out}: {bundle.manifest.description}.")
