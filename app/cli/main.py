"""The surgewatch command."""

from app.cli import backtest, files, importing, models, operate, tokens
from app.cli.base import new_command, run

command = new_command("Condition monitoring for railway power equipment. Settings are SURGEWATCH_* variables.")
for function in (operate.serve, operate.migrate, operate.backup, files.forecast, files.channels, files.diagnose):
    command.command()(function)
command.command()(backtest.backtest)
command.command("import")(importing.import_table)
command.add_typer(tokens.command, name="token")
command.add_typer(models.command, name="model")


def main() -> None:
    run(command)
