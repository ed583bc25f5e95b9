"""The ratios of a run, as a chart."""

from pathlib import Path

import matplotlib.pyplot as plt


def draw(ratios: dict[str, float], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    names = sorted(ratios, key=ratios.__getitem__)
    figure, axes = plt.subplots(figsize=(7, 0.8 + 0.17 * len(names)), layout="constrained")
    colours = ["tab:blue" if ratios[name] >= 1 else "tab:red" for name in names]
    bars = axes.barh(names, [ratios[name] - 1 for name in names], left=1, color=colours)
    axes.bar_label(bars, [f"{ratios[name]:.2f}" for name in names], padding=2)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="The fastest peer's time over Tilewright's", ylim=(-1, len(names)))
    axes.set_xlim(min(ratios[names[0]], 1) / 1.3, ratios[names[-1]] * 1.3)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
