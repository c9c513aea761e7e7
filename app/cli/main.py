"""The surgewatch command."""

import sys

import typer

from app.cli import gateway
from app.cli.base import new_command, run


def _add_service_commands(command: typer.Typer) -> None:
    from app.cli import backtest, files, importing, models, operate, tokens

    for function in (operate.serve, operate.migrate, operate.backup, files.forecast, files.channels, files.diagnose):
        command.command()(function)
    command.command()(backtest.backtest)
    command.command("import")(importing.import_table)
    command.add_typer(tokens.command, name="token")
    command.add_typer(models.command, name="model")


def main() -> None:
    command = new_command("Condition monitoring for railway power equipment. Settings are SURGEWATCH_* variables.")
    command.add_typer(gateway.command, name="gateway")
    if sys.argv[1:2] != ["gateway"]:  # a station's computer is too small for the models and the database layer
        _add_service_commands(command)
    run(command)
