"""Plots efficiency factors over the number of threads."""

import numpy as np
from PySide6.QtCore import Qt

from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import Model
from tracetune.basics.units import Unit
from tracetune.views.charts.plot import LINE_COLOURS, Plot, graphics
from tracetune.views.style.theme import theme

_ACCEPTABLE_PERCENT = 80


def factor_family(tree: list[tuple[str, int]], row: int) -> list[str]:
    """Return the keys of a row's factor and its parts. For one without parts, return its parent and its siblings.

    `tree` has the key and the depth of each factor, in pre-order.
    """
    depths = [depth for _, depth in tree]
    has_parts = row + 1 < len(tree) and depths[row + 1] > depths[row]
    if not has_parts and depths[row] > 0:
        row = max(above for above in range(row) if depths[above] < depths[row])
    head, head_depth = tree[row]
    keys = [head]
    for key, depth in tree[row + 1 :]:
        if depth <= head_depth:
            break
        if depth == head_depth + 1:
            keys.append(key)
    return keys


def plot_factors(plot: Plot, model: Model, keys: list[str]) -> None:
    """Draw a line for each factor, through the model's runs. The first factor decides the axis."""
    head = FACTORS[keys[0]]
    is_fraction = head.unit is Unit.FRACTION
    if is_fraction:
        axis_label = "%"
    elif head.unit is Unit.SECONDS:
        axis_label = f"{head.label} (s)"
    else:
        axis_label = head.label
    item = plot.cleared("Threads", axis_label)

    threads = np.array([max(result.threads, 1) for result in model.results])
    x = np.log2(threads)
    ticks = [(place, str(count)) for place, count in zip(x, threads, strict=True)]
    item.getAxis("bottom").setTicks([ticks])

    lines = list(zip(keys, LINE_COLOURS, strict=False))
    legend = [(colour, FACTORS[key].label) for key, colour in lines]
    dashed = graphics().mkPen(theme().faint, style=Qt.PenStyle.DashLine)
    if is_fraction:
        item.plot([x.min() - 0.2, x.max() + 0.2], [_ACCEPTABLE_PERCENT, _ACCEPTABLE_PERCENT], pen=dashed)
        legend.append((theme().faint, "Acceptable"))
    elif keys == ["speedup"]:
        ideal = threads / threads.min() if model.scaling == "strong" else np.ones(len(x))
        item.plot(x, ideal, pen=dashed)
        legend.append((theme().faint, "Ideal"))

    scale = 100 if is_fraction else 1
    for key, colour in reversed(lines):  # the first factor is drawn last, so that it lies on top
        values = scale * np.array([result.values.get(key, np.nan) for result in model.results])
        is_known = np.isfinite(values)
        item.plot(
            x[is_known],
            values[is_known],
            pen=graphics().mkPen(colour, width=2),
            antialias=True,
            symbol="o",
            symbolSize=7,
            symbolBrush=colour,
            symbolPen=None,
        )
    plot.show_legend(legend)
