"""Charts as SVG. The drawing stretches to any width, and its labels are HTML, which does not."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from html import escape
from itertools import cycle, groupby
from typing import Literal

from tidings.web.markup import Markup

Kind = Literal["lines", "steps", "bars"]

_WIDTH, _HEIGHT = 1000, 100
_TIME_FORMATS = {
    "clock": "%H:%M",
    "day": "%b %d",
    "moment": "%b %d, %H:%M UTC",
    "exact": "%b %d, %H:%M:%S UTC",
}


def compact(number: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def duration(seconds: float) -> str:
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s")):
        if seconds >= size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds * 1000:.0f} ms"


def time_tag(moment: datetime, form: str) -> Markup:
    """`moment` is in UTC, and the page's script turns it into the reader's time."""
    text = moment.strftime(_TIME_FORMATS[form])
    return Markup(f'<time datetime="{moment.isoformat(timespec="seconds")}" data-as="{form}">{text}</time>')


def meter(parts: Sequence[tuple[str, float]], whole: float) -> Markup:
    """One bar of (tone, amount). It only illustrates: give the figures beside it."""
    rects, x = [], 0.0
    for tone, amount in parts:
        width = 100 * amount / (whole or 1)
        rects.append(f'<rect class="{escape(tone)}" x="{x:.2f}%" width="{width:.2f}%" height="100%"/>')
        x += width
    return Markup(f'<svg class="meter" aria-hidden="true">{"".join(rects)}</svg>')


def over_time(
    label: str,
    times: Sequence[datetime],
    series: Mapping[str, Sequence[float | None]],
    *,
    kind: Kind = "lines",
    unit: Callable[[float], str] = compact,
    tones: Sequence[str] = ("busy", "warn", "good", "bad", "plain"),
    from_zero: bool = True,
) -> Markup:
    """Each series has a value, or None for a gap, at each of `times`, which are in UTC and ascend.

    Bars are stacked and evenly spaced. Steps hold each value until the next, as a price does.
    """
    if not times:
        return Markup("")
    columns = list(zip(*series.values(), strict=True))
    known = [[value for value in column if value is not None] for column in columns]
    heights = [sum(column) for column in known] if kind == "bars" else [v for column in known for v in column]
    low, high = _scale(0 if from_zero else min(heights, default=0), max(heights, default=0))
    span = times[-1] - times[0]
    slot = _WIDTH / len(times)
    if kind == "bars" or not span:
        xs = [(index + 0.5) * slot for index in range(len(times))]
    else:
        xs = [_WIDTH * ((time - times[0]) / span) for time in times]

    def y(value: float) -> float:
        return _HEIGHT * (high - value) / (high - low)

    shapes, floor = [], [0.0] * len(times)
    for values, tone in zip(series.values(), cycle(tones)):
        if kind == "bars":
            tops = [below + (value or 0) for below, value in zip(floor, values, strict=True)]
            shape = _bars([(x, y(a), y(b)) for x, a, b in zip(xs, floor, tops, strict=True) if b > a], slot)
            floor = tops
        else:
            points = [None if value is None else (x, y(value)) for x, value in zip(xs, values, strict=True)]
            shape = _lines(points, kind)
        shapes.append(f'<g class="{tone}">{shape}</g>')

    edges = [
        0,
        *(xs[i + 1] if kind == "steps" else (xs[i] + xs[i + 1]) / 2 for i in range(len(xs) - 1)),
        _WIDTH,
    ]
    for index, (time, column) in enumerate(zip(times, columns, strict=True)):
        figures = [f"{name}: {unit(v)}" for name, v in zip(series, column, strict=True) if v is not None]
        tip = escape(
            "\n".join(
                [time.strftime(_TIME_FORMATS["exact" if span < timedelta(hours=1) else "moment"]), *figures]
            )
        )
        place = f'x="{edges[index]:.1f}" width="{edges[index + 1] - edges[index]:.1f}" height="{_HEIGHT}"'
        shapes.append(f"<rect {place}><title>{tip}</title></rect>")

    form = "day" if span > timedelta(days=3) else "moment" if span > timedelta(hours=12) else "clock"
    marks = "".join(f"<span>{escape(unit(value))}</span>" for value in (high, (high + low) / 2, low))
    names = (f'<span class="{tone}">{escape(name)}</span>' for name, tone in zip(series, cycle(tones)))
    summary = escape(f"{label}, at most {unit(max(heights, default=0))}")
    return Markup(
        f'<figure class="chart"><div class="y" aria-hidden="true">{marks}</div>'
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" preserveAspectRatio="none" role="img" aria-label="{summary}">'
        f'<path d="M0 0H{_WIDTH}M0 {_HEIGHT / 2}H{_WIDTH}M0 {_HEIGHT}H{_WIDTH}"/>{"".join(shapes)}</svg>'
        f'<div class="x">{time_tag(times[0], form)}{time_tag(times[-1], form)}</div>'
        f"{'<figcaption>' + ''.join(names) + '</figcaption>' if len(series) > 1 else ''}</figure>"
    )


def _scale(least: float, most: float) -> tuple[float, float]:
    """Two equal steps of a round size that cover these."""
    reach = (most - least) or abs(most) / 10 or 2
    power = 10.0 ** math.floor(math.log10(reach / 2))
    steps = (power * factor for factor in (1, 1.5, 2, 3, 4, 5, 10, 20) if factor * power != 1.5)
    step = next(step for step in steps if (least // step + 2) * step >= most)
    return least // step * step, (least // step + 2) * step


def _bars(bars: list[tuple[float, float, float]], slot: float) -> str:
    width = min(slot * 0.72, 60)
    path = "".join(
        f"M{x - width / 2:.1f} {foot:.1f}V{top:.1f}h{width:.1f}V{foot:.1f}z" for x, foot, top in bars
    )
    return f'<path class="bars" d="{path}"/>'


def _lines(points: list[tuple[float, float] | None], kind: Kind) -> str:
    line = area = dots = ""
    for _, group in groupby(points, lambda point: point is None):
        if not (run := [point for point in group if point]):
            continue
        path = f"M{run[0][0]:.1f} {run[0][1]:.1f}"
        if len(run) == 1:
            dots += f"{path}h0"
            continue
        path += "".join(f"H{x:.1f}V{y:.1f}" if kind == "steps" else f"L{x:.1f} {y:.1f}" for x, y in run[1:])
        line += path
        area += f"{path}V{_HEIGHT}H{run[0][0]:.1f}z"
    return "".join(
        f'<path class="{name}" d="{path}"/>'
        for name, path in (("area", area), ("line", line), ("dots", dots))
        if path
    )
