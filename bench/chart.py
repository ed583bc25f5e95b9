"""A table of times, as a chart."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib.pyplot as plt

COLOURS = {
    "PyTorch": "silver",
    "Inductor": "tab:gray",
    "torch.compile": "tab:gray",
    "JAX": "tab:green",
    "ONNX Runtime": "tab:green",
    "OpenVINO": "tab:orange",
    "Tilewright": "tab:blue",
}


def draw(rows: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Each row holds its contenders' seconds, and becomes a group of bars."""
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    contenders = [who for who in COLOURS if any(who in row for row in rows.values())]
    group = len(contenders) + 1  # A group's bars, and the gap after them.
    figure, axes = plt.subplots(figsize=(7, 0.9 + 0.13 * group * len(rows)), layout="constrained")
    for place, who in enumerate(contenders):
        speeds = {
            index * group + place: row["PyTorch"] / row[who]
            for index, row in enumerate(rows.values())
            if who in row
        }
        bars = axes.barh([*speeds], [*speeds.values()], height=0.9, color=COLOURS[who], label=who)
        axes.bar_label(bars, fmt="%.2f", padding=2)
    axes.set_yticks([index * group + group / 2 - 1 for index in range(len(rows))], [*rows])
    axes.set(xlabel="Speed, as a multiple of eager PyTorch's", ylim=(group * len(rows) - 1, -1))
    axes.margins(x=0.08)
    figure.legend(loc="outside upper center", ncols=len(contenders), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
