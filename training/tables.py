"""Results as Markdown tables, which read well in a terminal and paste into the docs."""

from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a title and a Markdown table."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def percent(share: float) -> str:
    """Format a share as a percentage: 0.123 becomes "12.3 %"."""
    return f"{100 * share:.1f} %"
