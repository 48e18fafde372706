"""The report's plots, as inline SVG."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

import leather
from markupsafe import Markup

from clickrank.judging.results import Curves, Evaluation, Served
from clickrank.judging.skew.distributions import SCORE_BOUNDS
from clickrank.releases.record import Release
from clickrank.runs.report.figures import metric_name
from clickrank.runs.training_job import HistoryPoint

Points = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT = 380, 310
_COLOURS = ("#2563eb", "#d97706", "#059669", "#9333ea")
_MOST_POINTS = 300
_LARGEST = 1e12
"""Beyond this a run has diverged, and the axis labels would leave no room for the plot."""


@dataclass(frozen=True)
class Plot:
    title: str
    svg: Markup


def evaluation_plots(evaluation: Evaluation) -> list[Plot]:
    curves: list[tuple[str, Curves]] = sorted(evaluation.curves.items())
    roc = {model: curve.roc for model, curve in curves}
    precision = {model: curve.precision_recall for model, curve in curves}
    calibration = {model: curve.calibration for model, curve in curves}
    overall = evaluation.overall
    rate = overall.clicks / max(overall.rows, 1)
    top = max((max(point) for points in calibration.values() for point in _drawable(points)), default=1)
    return [
        *_plot("ROC", "False positive rate", "True positive rate", roc, {"chance": [(0, 0), (1, 1)]}),
        *_plot("Precision and recall", "Recall", "Precision", precision, {"chance": [(0, rate), (1, rate)]}),
        *_plot(
            "Calibration", "Predicted rate", "Observed rate", calibration, {"ideal": [(0, 0), (top, top)]}
        ),
    ]


def training_plots(history: Iterable[HistoryPoint]) -> list[Plot]:
    """One plot for each logged figure, with a line for each split, or for each PART of `figure/PART`."""
    lines: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for point in history:
        for key, value in point.values.items():
            name, _, part = key.partition("/")
            lines[name][part or point.split].append((point.step, value))
    lines.pop("steps_per_second", None)  # Examples per second is the same curve.
    return [plot for name, splits in lines.items() for plot in _plot(metric_name(name), "Step", None, splits)]


def release_plots(releases: Sequence[Release]) -> list[Plot]:
    plots = []
    for name in ("auc", "log_loss", "calibration"):
        figures = [(release.version, release.metrics.get(name)) for release in releases]
        points = [(version, value) for version, value in figures if value is not None]
        if len(points) > 1:
            plots += _plot(metric_name(name), "Version", None, {name: points})
    return plots


def served_plots(history: Sequence[Served], *, by_version: bool = True) -> list[Plot]:
    """The served figures over the releases, or over the periods. New tokens get a line of their own."""
    plots, column = [], _most_often_new(history)
    for name in ("auc", "log_loss", "calibration"):
        lines: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for at, served in enumerate(history):
            pieces = {"all rows": served.overall} | {
                f"{t.value} {column}": t for t in served.tokens if t.column == column
            }
            pieces |= {"without live counts": served.without_live} if served.without_live else {}
            for line, piece in pieces.items():
                if (value := piece.candidate.figures()[name]) is not None:
                    lines[line].append((served.version if by_version else at + 1, value))
        plots += _plot(f"Served {metric_name(name)}", "Version" if by_version else "Period", None, lines)
    return plots


def score_plots(served: Sequence[float], training: Sequence[float]) -> list[Plot]:
    """Each holds the share of scores in each bin of `SCORE_BOUNDS`, or nothing."""
    shares = {"requests": served, "training": training}
    last = max((at for side in shares.values() for at, share in enumerate(side) if share), default=0)
    lines = {
        name: list(zip(SCORE_BOUNDS[: last + 1], itertools.accumulate(side), strict=False))
        for name, side in shares.items()
    }
    return _plot("Scores", "Probability", "Share of rows up to it", lines)


def _most_often_new(history: Sequence[Served]) -> str | None:
    rows: dict[str | None, int] = defaultdict(int)
    for piece in (piece for served in history for piece in served.tokens if piece.value == "new"):
        rows[piece.column] += piece.rows
    return max(rows, key=lambda column: rows[column], default=None)


def _plot(
    title: str,
    x_name: str,
    y_name: str | None,
    lines: Mapping[str, Points],
    guides: Mapping[str, Points] | None = None,
) -> list[Plot]:
    """The plot, or nothing if no point can be drawn."""
    drawn = {name: finite for name, points in lines.items() if (finite := _drawable(points))}
    if not drawn:
        return []
    chart = leather.Chart()
    for at, (name, points) in enumerate(drawn.items()):
        colour = _COLOURS[at % len(_COLOURS)]
        if len(set(points)) == 1:
            chart.add_dots(points, name=name, fill_color=colour, radius=4)
        else:
            chart.add_line(points, name=name, stroke_color=colour)
    for name, guide in (guides or {}).items():
        chart.add_line(guide, name=name, stroke_color="#94a3b8", width=1, stroke_dasharray="4 4")
    xs, ys = zip(*(point for line in (drawn | dict(guides or {})).values() for point in line), strict=True)
    chart.add_x_scale(*_extent(xs))
    chart.add_y_scale(*_extent(ys))
    chart.add_x_axis(tick_formatter=_whole_tick if y_name is None else _tick, name=x_name)
    chart.add_y_axis(tick_formatter=_tick, name=y_name)
    root = ElementTree.Element(
        "svg", {"viewBox": f"0 0 {_WIDTH} {_HEIGHT}", "role": "img", "aria-label": title}
    )
    root.append(chart.to_svg_group(_WIDTH, _HEIGHT))
    for path in root.iter("path"):  # leather writes each coordinate with 28 digits.
        words = path.attrib["d"].split()
        path.set("d", " ".join(word if word.isalpha() else f"{float(word):.1f}" for word in words))
    return [Plot(title, Markup(ElementTree.tostring(root, encoding="unicode")))]


def _drawable(points: Points) -> list[tuple[float, float]]:
    finite = [(x, y) for x, y in points if abs(x) < _LARGEST and abs(y) < _LARGEST]
    stride = math.ceil(len(finite) / _MOST_POINTS) or 1
    return finite[:-1:stride] + finite[-1:]


def _extent(values: Sequence[float]) -> tuple[float, float]:
    """The range of an axis, widened where it is too narrow to hold ticks."""
    low, high = min(values), max(values)
    size = max(abs(low), abs(high))
    if high - low > max(size * 1e-4, 1e-12):
        return low, high
    return (low - size / 10, high + size / 10) if size > 1e-12 else (min(low, 0), 1)


def _tick(value: float, _index: int, _count: int) -> str:
    number = float(value)
    return f"{number / 1000:g}k" if 10_000 <= abs(number) < 1e7 else f"{number:g}"


def _whole_tick(value: float, index: int, count: int) -> str:
    """For steps and versions, which have no fractions."""
    return _tick(value, index, count) if float(value).is_integer() else ""
