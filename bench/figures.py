"""Results, their verdicts, and the table that shows them."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

MISSED = "MISSES FLOOR"


class Baseline(NamedTuple):
    name: str
    value: float


@dataclass(frozen=True)
class Figure:
    """With `relative`, the floor and target bound the ratio to the baseline; otherwise the value itself."""

    work: str
    value: float
    unit: str
    floor: float | None = None
    target: float | None = None
    baseline: Baseline | None = None
    relative: bool = False

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline.value if self.baseline else None

    @property
    def verdict(self) -> str:
        judged = self.ratio if self.relative else self.value
        if judged is None or self.floor is None:
            return ""

        def reaches(bound: float) -> bool:
            return judged >= bound if self.unit.endswith("/s") else judged <= bound

        if not reaches(self.floor):
            return MISSED
        return "meets target" if self.target is not None and reaches(self.target) else "meets floor"

    def as_json(self) -> dict[str, object]:
        baseline = self.baseline and self.baseline._asdict()
        return asdict(self) | {"baseline": baseline, "ratio": self.ratio, "verdict": self.verdict}


def compared(
    work: str,
    value: float,
    unit: str,
    baseline: Baseline | None,
    floor: float | None,
    target: float | None = None,
) -> Figure:
    return Figure(work, value, unit, floor, target, baseline, relative=True)


def table(figures: list[Figure]) -> str:
    """Markdown, padded so that it also reads well in a terminal."""
    rows = [
        ("Work", "Tidings", "Compared with", "Ratio", "Floor", "Target", "Verdict"),
        *map(_cells, figures),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cells(figure: Figure) -> tuple[str, ...]:
    def bound(value: float | None) -> str:
        if value is None:
            return ""
        return f"{value:g}x" if figure.relative else _with_unit(f"{value:,g}", figure.unit)

    baseline = figure.baseline
    return (
        figure.work,
        amount(figure.value, figure.unit),
        f"{baseline.name}: {amount(baseline.value, figure.unit)}" if baseline else "",
        f"{figure.ratio:.2f}x" if baseline else "",
        bound(figure.floor),
        bound(figure.target),
        figure.verdict,
    )


def amount(value: float, unit: str) -> str:
    return _with_unit(f"{value:,.0f}" if value >= 100 else f"{value:.1f}", unit)


def _with_unit(number: str, unit: str) -> str:
    return number + unit if unit in ("/s", "%") else f"{number} {unit}"
