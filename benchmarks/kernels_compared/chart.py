"""Draw the benchmark's times as bars, in multiples of nvcc's."""

import matplotlib
from matplotlib.figure import Figure

BARS = {"Numba JIT": "#9aa4b2", "cubinet": "#1a7f37"}
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "cubinet", "font.size": 10}


def draw(times, card, path):
    """`times` maps each kernel's title to the time of each compiler."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8, 1.2 + 0.4 * len(times)), layout="constrained")
        axes = figure.subplots()
        for shift, (name, colour) in zip((-0.2, 0.2), BARS.items(), strict=True):
            ratios = [row[name] / row["nvcc"] for row in times.values()]
            places = [number + shift for number in range(len(times))]
            bars = axes.barh(places, ratios, 0.4, color=colour, label=name)
            axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8, label="CUDA C++ (nvcc)", zorder=0)
        axes.set_yticks(range(len(times)), times)
        axes.set_ylim(len(times) - 0.4, -0.6)
        axes.margins(x=0.08)
        axes.set_xlabel(f"Kernel time as a multiple of nvcc's, on an {card}. Shorter is better.")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower right", frameon=False)
        figure.savefig(path, metadata={"Date": None})
