"""The track record as the cells of a table and in sentences, for the page and the command alike."""

from app.varistor.track_record import FailureCount, Share, TrackLine, TrackRecord

EVIDENCE = {
    "age": "age",
    "surge_count": "surge count",
    "dose": "surge dose",
    "temperature_c": "temperature",
    "alpha": "alpha",
    "u_1ma_v": "U_1mA",
    "leakage_ua": "test leakage",
    "online_leakage_ua": "leakage in service",
}
HEADER = (
    *("Modules", "Failures", "Warned of", "At replace", "Median warning, days", "Failed before p05", "Outlived p95"),
    *("Expected in a year / came", "Taken out working / sound on the bench", "Outlived replace by a year", "Verdict"),
)


def _share(share: Share) -> str:
    return f"{share['count']} of {share['of']}" if share["of"] else "-"


def _verdict(line: TrackLine) -> str:
    said = [f"{line['warned'] / line['failures']:.0%} warned of"] if line["enough_outcomes"] else []
    if surprise := line["yearly"]["surprise"]:
        said.append(f"{surprise.replace('_', ' ')} failures than forecast")
    return "; ".join(said) or "too few outcomes to tell"


def cells(line: TrackLine) -> list[object]:
    bands = line["chances"]
    came = f"{sum(each['expected'] for each in bands):.1f} / {sum(each['failed'] for each in bands)}"
    return [
        *(line["modules"], line["failures"], line["warned"], line["alerted"], line["median_warning_days"] or "-"),
        *(_share(line["failed_before_p05"]), _share(line["outlived_p95"])),
        came if any(each["forecasts"] for each in bands) else "-",
        f"{line['taken_out_working']} / {line['sound_on_the_bench']}",
        _share(line["outlived_replace_by_a_year"]),
        _verdict(line),
    ]


def surprises(record: TrackRecord) -> list[str]:
    """Say where far fewer or far more failures came than were expected."""

    def sentence(count: FailureCount, than: str) -> str:
        return (
            f"Far {'fewer' if count['surprise'] == 'far_fewer' else 'more'} failures came than {than}: "
            f"{count['failed']} in {count['module_years']:,.0f} module-years, against {count['expected']:,.1f}."
        )

    said = []
    if (count := record["before_learning"])["surprise"]:
        said.append(sentence(count, "the model expected before learning") + " Learning allows for that.")
    if (count := record["total"]["yearly"])["surprise"]:
        said.append(sentence(count, "were forecast"))
    return said


def rows(record: TrackRecord) -> list[list[object]]:
    named = [("all", record["total"])]
    named += [(f"part {line['name'] or 'unknown'}", line) for line in record["by_part_number"]]
    named += [(f"by {EVIDENCE[line['name'] or 'age']}", line) for line in record["by_basis"]]
    return [[name, *cells(line)] for name, line in named]
