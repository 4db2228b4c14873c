"""A plot of op counts against a swept size, such as a circuit's depth."""

from typing import Any


def save_plot(rows: list[dict[str, Any]], swept: str, path: str) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ValueError('--plot needs Matplotlib: pip install "hlo-tracer[plot]"') from None
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for form, marker in zip(dict.fromkeys(row["form"] for row in rows), "osx^"):
        points = [(row[swept], row["ops"]) for row in rows if row["form"] == form]
        axes.plot(*zip(*points), marker=marker, label=form)
    axes.set(xlabel=swept, ylabel="StableHLO ops", ylim=(0, None))
    axes.legend()
    figure.savefig(path)
