"""One line of the speed table, and its printer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Our figure beside a peer's. Lower is better, unless the unit is a rate, ending in "/s".

    `target` is the least ratio that passes. Without a peer (`peer` is None) it is the figure that
    ours must reach. A row whose target is None only informs.
    """

    work: str
    ours: float
    peer_name: str
    peer: float | None
    unit: str
    target: float | None

    def _times_better_than(self, other: float) -> float:
        return self.ours / other if self.unit.endswith("/s") else other / self.ours

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self._times_better_than(self.peer)

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        if self.ratio is None:
            return self._times_better_than(self.target) >= 1
        return self.ratio >= self.target


def _figure(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _cells(row: Row) -> list[str]:
    peer = "" if row.peer is None else _figure(row.peer, row.unit)
    ratio = "" if row.ratio is None else f"{row.ratio:.{2 if row.ratio < 2 else 1}f}x"
    target = verdict = ""
    if row.target is not None:
        target = _figure(row.target, row.unit) if row.peer is None else f"{row.target:g}x"
        verdict = "met" if row.met else "MISSED"
    return [row.work, _figure(row.ours, row.unit), row.peer_name, peer, ratio, target, verdict]


def print_rows(rows: Iterable[Row]) -> None:
    """Prints the rows as an aligned Markdown table."""
    table = [["Work", "udfmetrics", "Peer", "Peer's figure", "Ratio", "Target", "Result"]]
    table += map(_cells, rows)
    widths = [max(map(len, column)) for column in zip(*table)]
    table.insert(1, ["-" * width for width in widths])
    for line in table:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |")
