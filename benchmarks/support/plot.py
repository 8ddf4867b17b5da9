"""Draws docs/benchmarks.svg from the tables of docs/benchmarks.md, so that the two can't differ."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
OURS, THEIRS = "#2563a8", "#b5651d"


def read_table_rows(label: str, count: int) -> list[list[str]]:
    """The cells of the first table row that starts with the label, and of those after it."""
    lines = PAGE.read_text("utf-8").splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith(f"| {label} |"))
    return [[cell.strip() for cell in line.split("|")[2:-1]] for line in lines[start : start + count]]


def parse_numbers(cell: str) -> list[float]:
    return [float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", cell)]


def draw_accuracy(axes: Axes) -> None:
    ((ours, _, theirs, _),) = read_table_rows("LoCoMo recall@5 / @10", 1)
    for shift, cell, colour, name in ((-0.2, ours, OURS, "pgmind"), (0.2, theirs, THEIRS, "Compartment")):
        axes.bar_label(axes.bar([shift, 1 + shift], parse_numbers(cell), 0.38, color=colour, label=name))
    axes.set(title="LoCoMo: evidence found", ylabel="%", ylim=(0, 115), yticks=range(0, 101, 25))
    axes.set_xticks([0, 1], ["in the first 5", "in the first 10"])
    axes.legend(frameon=False, ncols=2, loc="upper center")


def draw_speed(axes: Axes, label: str, title: str) -> None:
    rows = read_table_rows(label, 3)
    for column, colour in ((1, OURS), (2, THEIRS)):
        axes.plot(
            [row[0] for row in rows], [parse_numbers(row[column])[0] for row in rows], "o-", color=colour
        )
    axes.set(title=title, xlabel="memories", ylabel="median ms", ylim=(0, None))


def main() -> None:
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pgmind"})  # small, and the same each time
    figure = Figure(figsize=(10, 3), layout="constrained")
    accuracy, recall, store = panels = figure.subplots(1, 3)
    draw_accuracy(accuracy)
    draw_speed(recall, "recall, text in", "Recall, text in")
    draw_speed(store, "store one, with embedding", "Store one")
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
