"""The chart of docs/performance.md: everyone's speed, with onnxruntime's as 1."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.race import OURS, Outcome

COLOURS = {OURS: "#0b6fb8", "openvino": "#9aa5ad", "ncnn": "#d9a441"}


def draw(outcomes: list[Outcome], peers: list[str], path: Path) -> None:
    runtime, *others = peers
    racers = [OURS, *others]
    counts = list(outcomes[0].by_threads)
    height = 0.8 / len(racers)
    figure = Figure(figsize=(9, 5), layout="constrained")
    panels = figure.subplots(1, len(counts), sharex=True, sharey=True, squeeze=False)[0]
    for panel, threads in zip(panels, counts, strict=True):
        for place, name in enumerate(racers):
            speeds = {
                row + (place + 0.5) * height - 0.4: ran[runtime].latency_ms / ran[name].latency_ms
                for row, ran in enumerate(outcome.by_threads[threads] for outcome in outcomes)
                if name in ran
            }
            bars = panel.barh(
                list(speeds), speeds.values(), height, color=COLOURS[name], label=name
            )
            if name == OURS:
                panel.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_title("One thread" if threads == 1 else f"{threads} threads", fontsize=10)
        panel.set_xlabel(f"Speed over {runtime}")
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0.1)
    panels[0].set_yticks(range(len(outcomes)), [outcome.name for outcome in outcomes])
    panels[0].invert_yaxis()
    panels[-1].legend(frameon=False, loc="lower right")
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
