"""Draws bugs found against time: plot.py CURVES.json OUT.svg. It runs where matplotlib is installed."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

EARLIEST = 0.01  # seconds


def main() -> None:
    data = json.loads(Path(sys.argv[1]).read_text())
    # Text stays text, and the same figures give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench"})
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    for curve in data["curves"]:
        steps = [(EARLIEST, 0), *curve["steps"]]
        times, bugs = zip(*steps, (data["budget"], steps[-1][1]))
        style = {"all": "-", "strategy": ":", "peer": "--"}[curve["role"]]
        color = {"all": "black"}.get(curve["role"])
        axes.step(times, bugs, style, where="post", label=curve["name"], color=color)
    axes.set(xscale="log", xlim=(EARLIEST, data["budget"]), ylim=(0, data["programs"] * 1.02))
    axes.set(xlabel="Seconds, start-up included", ylabel=f"Bugs found of {data['programs']}, mean of trials")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(sys.argv[2], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
