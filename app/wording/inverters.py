"""What is found in a capture's file, and in an inverter's captures together."""

from collections.abc import Callable

from app.wording.lists import listed

_INDICATORS = {"thd": "distortion (THD)", "unbalance": "unbalance", "dc_offset": "DC offset"}

OF_THE_FILE: dict[str, str | Callable[..., str]] = {
    "channels_mapped": lambda mapping: (
        "channels were mapped as the file describes them: "
        + ", ".join(f"{channel}={source}" for channel, source in mapping.items())
    ),
    "set_left_out": lambda quantity, channels: (
        f"no {quantity} were used, though the file has {listed(channels)}: give a mapping to use them"
    ),
    "gap_bridged": lambda channel, samples, first_at: (
        f"{channel} is missing or overloaded at {samples} sample{'s' * (samples > 1)}, first at {first_at}; "
        "the gap was bridged"
    ),
    "ends_trimmed": "only samples {first} to {last} of {samples} have all channels, and were used",
    "slow_part_left_out": (
        "the file has several sample rates: only samples {first} to {last} are fast enough, and were used"
    ),
    "given_rate_used": "the file's times are too coarse, so the given {sample_rate_hz:g} S/s counts",
    "time_unit_from_rate": "the file's times name no unit; by the given rate they are {unit}",
    "clock_failed": "the record says that its clock had failed, so its start time was not used",
    "start_time_invalid": "the record's start time, {text!r}, is not valid and was not used",
    "start_time_unclear": "the file's start time, {text!r}, could mean several times and was not used: "
    "give `captured_at` if the capture is not new",
    "signals_left_out": lambda channels: f"left out, as their length or timing differs: {listed(channels)}",
    "no_time_zone": "the file's start time, {time}, names no zone: it is shown as UTC",
}
SENTENCES: dict[str, str | Callable[..., str]] = {
    **OF_THE_FILE,
    # From the indicators
    "indicator_high": lambda quantity, indicator, value: (
        f"the {_INDICATORS[indicator]} of the {quantity} is {value:.0%}, which is high: "
        "unless that is usual for this converter, check its filter, load and supply"
    ),
    "indicator_moved": lambda quantity, indicator, usual, value, hertz, capture=None: (
        f"the {_INDICATORS[indicator]} of the {quantity} has risen from {usual:.1%} to {value:.1%}, at {hertz:.4g} Hz"
    ),
    "new_baseline": (
        "check the probes, filter, load and supply; if the change is harmless, record a repair to start a new baseline"
    ),
    "no_baseline": (
        "its indicators cannot be judged yet: that takes {needed} earlier captures at a like frequency, under load"
    ),
    "indicators_steady": "its indicators are no worse than in its earlier captures; its switches are not checked",
    # From a change of topology
    "to_be_diagnosed": "this capture was diagnosed for another topology, and waits to be diagnosed again",
    "diagnosing_again": "its captures are being diagnosed again for its topology, and count once that is done",
    "samples_pruned": "this capture was diagnosed for another topology, and its samples are pruned: record a new one",
    "unfit_for_topology": "this capture was diagnosed for another topology, and cannot be for this one: {cause}",
    # From the other captures
    "replaces_capture": (
        "this file was diagnosed before in another way, as capture {id}, which is now voided: "
        "restore it if both are right"
    ),
    "restores_capture": "this capture had replaced capture {id}, which counts again: void that too if it is wrong",
    "same_file_before": "this file was diagnosed before in another way, as capture {id}: void whichever is wrong",
    "before_repair": (
        "this capture is dated before the repair of {repaired_at:.16}Z, so it changes no status: "
        "if that date is wrong, send it again with the time of its capture"
    ),
    "clock_in_doubt": (
        "this capture is dated before the repair of {repaired_at:.16}Z, but its clock is in doubt, so the fault "
        "counts: if it is the fault that was repaired, void the capture, or upload its file again with its true time"
    ),
    "repair_too_early": (
        "the repair of {repaired_at:.16}Z is not dated after this capture of {captured_at:.16}Z, so the fault counts: "
        "if it was repaired, undo that repair and record it with a later time, or with none"
    ),
    "fault_stands": (
        "later captures do not show this fault, which may come and go: it stands until a repair is recorded"
    ),
    "faults_add_up": lambda switches: f"the captures since the last repair have shown {listed(switches)} open",
    "further_fault": lambda labels: f"a capture also shows one of {', '.join(labels)}, but cannot tell which",
    "not_watched": "not being watched: no capture has shown its condition since {since:.10}",
    "voided": "this capture was stored before, and {by} voided it: restore it to make it count",
    "labelled": "{by} labelled this capture {label}",
    "open_switch": lambda labels, caveat: f"open switch: {' or '.join(labels)}" + (f"; {caveat}" if caveat else ""),
}
