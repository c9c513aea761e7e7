"""All the registers of one unit, read in as few requests as it allows."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from app.gateway.modbus.bus import Bus, NoAnswer, Refused
from app.gateway.modbus.profiles import Block, Cell, Profile, blocks_of
from app.gateway.modbus.settings import ModbusSettings

Cells = dict[Cell, int | str]
_DEAD_AFTER = 2  # polls in a row


class Unit:
    def __init__(self, number: int, profiles: dict[str, Profile], settings: ModbusSettings) -> None:
        self.number, self.profiles, self._settings = number, profiles, settings
        self._points = [point for profile in profiles.values() for point in profile.values()]
        self._blocks = sorted(blocks_of(self._points, settings.most_registers), key=self._importance)
        self._silent_on: set[Block] = set()
        self._owes_an_answer = False
        self.failures = 0
        self.is_heard = False  # at the last poll, if only in part

    @property
    def is_dead(self) -> bool:
        return self.failures >= _DEAD_AFTER

    def read(self, bus: Bus, patiently: bool = False) -> Cells:
        """Raises NoAnswer, unless the unit is known to answer some of its requests only.

        Such a unit counts as dead too, as it costs as much time. Read `patiently`, each request is tried.
        """
        cells: Cells = {}
        silence = None
        waiting = sorted(self._blocks, key=self._silent_on.__contains__)
        while waiting:
            block = waiting.pop(0)
            try:
                cells |= zip(block.cells, self._ask(bus, block), strict=True)
                self._silent_on.discard(block)
            except Refused as refusal:
                if refusal.is_about_the_address and len(parts := self._parts_of(block)) > 1:
                    self._blocks = sorted({*self._blocks, *parts} - {block}, key=self._importance)
                    waiting = parts + waiting
                else:
                    cells = dict.fromkeys(block.cells, str(refusal)) | cells
            except NoAnswer as error:
                self._owes_an_answer, silence = True, error
                self._note_silence(block)
                if not (patiently or (cells and self.failures)):
                    self.failures, self.is_heard = self.failures + 1, bool(cells)
                    raise
                cells = dict.fromkeys(block.cells, str(error)) | cells
        self.failures, self.is_heard = self.failures + 1 if silence else 0, True
        return cells

    def _note_silence(self, block: Block) -> None:
        """Next time another request comes first: some units keep silent about an address that they lack."""
        self._silent_on = {block} if self._silent_on >= set(self._blocks) else self._silent_on | {block}

    def _ask(self, bus: Bus, block: Block) -> list[int]:
        """An RTU answer does not say what it answers, so one that is late could pass for another block's."""
        if self._owes_an_answer and self._settings.is_rtu and len(self._blocks) > 1:
            with suppress(Refused):
                bus.read(self.number, block)
            with suppress(OSError):
                bus.wait_out(2 * self._settings.timeout_s)
        self._owes_an_answer = False
        return bus.read(self.number, block)

    def _parts_of(self, block: Block) -> list[Block]:
        return blocks_of((point for point in self._points if set(point.cells) <= set(block.cells)), 1)

    def _importance(self, block: Block) -> tuple[bool, Block]:
        """The count is read first, so that the peak read after it is that surge's."""
        counts = (profile["surge_count"] for profile in self.profiles.values() if "surge_count" in profile)
        return not any(point.cells[0] in block.cells for point in counts), block


def units_of(settings: ModbusSettings, profiles: Mapping[str, Profile]) -> list[Unit]:
    modules: dict[int, dict[str, Profile]] = defaultdict(dict)
    for each in settings.units:
        modules[each.unit][each.device_id] = {
            name: point.model_copy(update={"address": point.address + each.address_offset})
            for name, point in profiles[each.profile].items()
        }
    return [Unit(number, own, settings) for number, own in modules.items()]
