"""All the registers of one unit, read in as few requests as it allows."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from app.gateway.modbus.bus import Bus, NoAnswer, Refused
from app.gateway.modbus.profiles import Block, Cell, Profile, blocks_of
from app.gateway.modbus.settings import ModbusSettings

Cells = dict[Cell, int | str]
_DEAD_AFTER = 2  # polls in a row
_WAKING = 0.15  # of the time-out
_SHORTEST_GAP_S, _GAP_DECAY = 0.05, 0.998  # it shrinks again, since noise also costs requests


class Unit:
    def __init__(self, number: int, profiles: dict[str, Profile], settings: ModbusSettings) -> None:
        self.number, self.profiles, self._settings = number, profiles, settings
        self._points = [point for profile in profiles.values() for point in profile.values()]
        self._blocks = sorted(blocks_of(self._points, settings.most_registers), key=self._importance)
        self._silent_on: set[Block] = set()
        self._owes_an_answer = False
        self._gap_s = 0.0  # that it has shown to need before a request
        self.failures = 0
        self.is_heard = False  # at the last poll, if only in part

    @property
    def is_dead(self) -> bool:
        return self.failures >= _DEAD_AFTER

    def read(self, bus: Bus) -> Cells:
        """Raises NoAnswer, unless the unit is known to answer some of its requests only.

        Such a unit counts as dead too, as it costs as much time.
        """
        cells: Cells = {}
        silence = None
        waiting = sorted(self._blocks, key=self._silent_on.__contains__)
        while waiting:
            block = waiting.pop(0)
            try:
                cells |= zip(block.cells, self._ask(bus, block), strict=True)
                self._silent_on.discard(block)
                self.is_heard = True
            except Refused as refusal:
                if refusal.is_about_the_address and len(parts := self._parts_of(block)) > 1:
                    self._blocks = sorted({*self._blocks, *parts} - {block}, key=self._importance)
                    waiting = parts + waiting
                else:
                    cells = dict.fromkeys(block.cells, str(refusal)) | cells
            except NoAnswer as error:
                self._owes_an_answer, silence = True, error
                self._note_silence(block)
                if not (cells and self.failures):
                    self.failures, self.is_heard = self.failures + 1, bool(cells)
                    raise
                cells = dict.fromkeys(block.cells, str(error)) | cells
        self.failures, self.is_heard = self.failures + 1 if silence else 0, True
        return cells

    def _note_silence(self, block: Block) -> None:
        """Next time another request comes first: some units keep silent about an address that they lack."""
        self._silent_on = {block} if self._silent_on >= set(self._blocks) else self._silent_on | {block}

    def _ask(self, bus: Bus, block: Block) -> list[int]:
        if self._owes_an_answer and self._may_mix_up_answers:
            with suppress(Refused):
                self._ask_insistently(bus, block)
            self._wait_for_late_answers(bus)
        self._owes_an_answer = False
        return self._ask_insistently(bus, block)

    def _ask_insistently(self, bus: Bus, block: Block) -> list[int]:
        """A unit may be busy, sleep through a first request, or miss one that follows the last answer too closely."""
        timeout_s, is_close_behind = self._settings.timeout_s, bus.quiet_s < self._gap_s + _SHORTEST_GAP_S
        waits, gap_s, was_missed = self._waits(), self._gap_s, False
        while True:
            try:
                words = bus.read(self.number, block, waits.pop(0) * timeout_s, gap_s)
                break
            except Refused as refusal:
                if not (refusal.is_busy and waits):
                    raise
                gap_s = max(gap_s, _WAKING * timeout_s)
            except NoAnswer:
                self._owes_an_answer = was_missed = True
                if not waits:
                    raise
        self._gap_s *= _GAP_DECAY
        if was_missed and is_close_behind:
            self._gap_s = min(max(2 * self._gap_s, _SHORTEST_GAP_S), timeout_s)
        if was_missed and self._may_mix_up_answers:
            self._wait_for_late_answers(bus)
        self._owes_an_answer = False
        return words

    def _waits(self) -> list[float]:
        """For each try, in time-outs. A short one wakes a unit, and one that is not heard must cost little time."""
        if not self.failures:
            return [1, 1]
        if self.is_heard:
            return [1, _WAKING, 1]
        return [_WAKING, 1] if self.failures % 2 else [1]

    @property
    def _may_mix_up_answers(self) -> bool:
        """An RTU answer does not say what it answers, so one that is late could pass for another block's."""
        return not self._settings.names_its_answers and (len(self._blocks) > 1 or "unit" in self._settings.ignore_ids)

    def _wait_for_late_answers(self, bus: Bus) -> None:
        with suppress(OSError):
            bus.wait_out(2 * self._settings.timeout_s)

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
