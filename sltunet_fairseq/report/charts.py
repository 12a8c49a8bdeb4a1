"""Curves over training, as inline SVG."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from .analysis import RunResult

COLOURS = ("#0b6bcb", "#d9480f", "#2b8a3e", "#862e9c", "#e67700", "#0c8599", "#a61e4d", "#495057")
Curves = dict[str, dict[int, list[tuple[int, float]]]]  # title -> run -> points


def colour(run: int) -> str:
    return COLOURS[run % len(COLOURS)]


def _svg(runs: dict[int, list[tuple[int, float]]]) -> str:
    # Names and titles stay in the page, where they are escaped and any script has a font.
    with matplotlib.rc_context({"svg.fonttype": "none", "font.size": 9, "svg.hashsalt": "sltunet"}):
        figure = Figure(figsize=(3.4, 2.2), layout="constrained")
        axes = figure.subplots()
        for run, points in runs.items():
            axes.plot(
                *zip(*points, strict=True),
                color=colour(run),
                linewidth=1.4,
                marker="o" if len(points) < 40 else "",
                markersize=3,
            )
        axes.set_xlabel("update")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def training_charts(runs: Sequence[RunResult]) -> dict[str, str]:
    scores: Curves = {}
    losses: Curves = {}
    for index, run in enumerate(runs):
        for entry in run.history:
            for metric, value in entry.get("dev", {}).items():
                scores.setdefault(f"dev {metric.upper()}, {entry['task']}", {}).setdefault(index, []).append(
                    (entry["update"], value)
                )
            for term, value in entry.get("losses", {}).items():
                losses.setdefault(f"{term} loss", {}).setdefault(index, []).append((entry["update"], value))
    return {title: _svg(curves) for title, curves in (scores | losses).items()}
