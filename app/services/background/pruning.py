"""Drop the samples of old captures and impulse records. What was derived from them stays."""

from app.services.context import Context
from app.storage import diagnoses, impulses
from app.times import DAY, now

_AT_ONCE = 50


def prune_waveforms(context: Context) -> None:
    if days := context.settings.keep_waveforms_days:
        for prune in (diagnoses.prune_captures, impulses.prune):
            pruned = _AT_ONCE
            while pruned == _AT_ONCE:
                with context.database.write() as connection:
                    pruned = prune(connection, now() - int(days * DAY), _AT_ONCE)
