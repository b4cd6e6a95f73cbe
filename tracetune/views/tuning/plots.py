"""An experiment in four plots."""

import math
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from tracetune.analyses.sheets.details import Section
from tracetune.basics.arrays import Array
from tracetune.tuning.reporting import reports
from tracetune.tuning.reporting.reports import OBJECTIVES
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import BASELINE
from tracetune.views.charts.plot import LINE_COLOURS, Axis, Plot, graphics
from tracetune.views.style.text import button_text, plain_label
from tracetune.views.style.theme import theme, translucent

_MOST_ROWS = 7
_GOOD, _BAD = LINE_COLOURS[2], LINE_COLOURS[1]


class TrialPlots(QWidget):
    trial_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._results: Results | None = None
        self._points: dict[str, tuple[Axis, Axis, dict[int, tuple[float, float]]]] = {}
        self.plots = {key: Plot(partial(self._describe, key)) for key in ("curve", "spread", "front", "effects")}
        self.titles = {key: plain_label(role="title") for key in self.plots}
        grid = QGridLayout(self)
        grid.setContentsMargins(6, 6, 6, 4)
        grid.setSpacing(0)
        for at, (key, plot) in enumerate(self.plots.items()):
            self.titles[key].setContentsMargins(6, 2, 0, 0)
            grid.addWidget(self.titles[key], at // 2 * 2, at % 2)
            grid.addWidget(plot, at // 2 * 2 + 1, at % 2)
            grid.setRowStretch(at // 2 * 2 + 1, 1)
            grid.setColumnStretch(at % 2, 1)
            plot.clicked.connect(partial(self._choose, key))
        self.plots["curve"].theme_changed.connect(lambda: self.show_results(self._results))

    def show_results(self, results: Results | None) -> None:
        self._results = results
        self.setVisible(bool(results and results.runs))
        if results and results.runs:
            for draw in (self._curve, self._spread, self._front, self._effects):
                draw(results)

    def _curve(self, results: Results) -> None:
        self.titles["curve"].setText("Best so far, as the search sees it")
        moments, gains, best = np.array(reports.best_so_far(results)).T
        end = max(results.facts["spent_s"], 1)
        item = self.plots["curve"].with_axes(
            Axis.of_time(0, end), Axis.around(np.append(gains, 1.05), "Gain", reports.times, "linear")
        )
        self._dots(item, moments, gains, theme().muted)
        item.plot(np.append(moments, end), best, stepMode="center", pen=graphics().mkPen(theme().accent, width=2))

    def _spread(self, results: Results) -> None:
        _, label, _, show = OBJECTIVES[objective := results.experiment.search.objective]
        confirmed = reports.round_values(results, objective, "confirmation")
        values = confirmed or reports.round_values(results, objective)
        self.titles["spread"].setText(f"{label} of each {'confirming ' * bool(confirmed)}run")
        working = [each for each in values if each != BASELINE and not results.trials[each].has_failed]
        rows = [BASELINE, *sorted(working, key=lambda each: results.trials[each].cost)[:3]]
        names = [
            {"baseline": "Baseline", "reference": "-O3 native"}.get(results.trials[each].strategy, f"Trial {each}")
            for each in rows
        ]
        item = self._with_rows(
            "spread", Axis.around(np.concatenate([values.get(each, []) for each in rows]), "", show, "linear"), names
        )
        for row, own in enumerate(np.array(values.get(each, [])) for each in rows):
            colour = theme().accent if row else theme().muted
            self._dots(item, own, -row + 0.25 * np.sin(np.arange(len(own)) * 2.4), colour)
            if len(own):
                item.plot([np.median(own)] * 2, [-row - 0.38, -row + 0.38], pen=graphics().mkPen(colour, width=2))

    def _front(self, results: Results) -> None:
        other = objective if (objective := results.experiment.search.objective) != "time" else "size"
        self.titles["front"].setText(f"Pareto front of run time and {OBJECTIVES[other][1].lower()}")
        points, front = reports.pareto(results, "time", other)
        if points:
            values = np.array(list(points.values())).T
            across, up = (
                Axis.around(own, "", OBJECTIVES[key][3], "linear").in_bytes(OBJECTIVES[key][0].endswith("_bytes"))
                for own, key in zip(values, ("time", other), strict=True)
            )
            item, self._points["front"] = self.plots["front"].with_axes(across, up), (across, up, points)
            self._dots(item, values[0], values[1], theme().muted)
            item.plot(
                *np.array([points[each] for each in front]).T,
                pen=graphics().mkPen(theme().accent, width=2),
                symbol="o",
                symbolSize=7,
                symbolBrush=theme().accent,
                symbolPen=None,
            )

    def _effects(self, results: Results) -> None:
        found, is_measured = reports.effects(results)
        self.titles["effects"].setText(
            "Effect of each of the winner's settings" if is_measured else "Effects, estimated from the search"
        )
        shown = [(each.setting, each.gain) for each in found if each.gain]
        shown = sorted(
            sorted(shown, key=lambda pair: -abs(math.log(pair[1].ratio)))[:_MOST_ROWS], key=lambda pair: -pair[1].ratio
        )
        gains = np.array([gain.ratio for _, gain in shown])
        names = [button_text(name.removesuffix(" -ffp-contract=off"), 26).replace("&&", "&") for name, _ in shown]
        item = self._with_rows("effects", Axis.around(np.append(gains, [1, 1.02]), "", reports.times, "linear"), names)
        if shown:
            colours = [_GOOD if gain > 1 else _BAD for gain in gains]
            item.addItem(
                graphics().BarGraphItem(
                    x0=np.minimum(gains, 1),
                    width=abs(gains - 1),
                    y=-np.arange(len(gains)),
                    height=0.6,
                    brushes=colours,
                    pen=graphics().mkPen(None),
                )
            )

    def _with_rows(self, key: str, across: Axis, names: list[str]) -> Any:
        item = self.plots[key].with_axes(across, Axis(0.4 - max(len(names), 2), 0.6, "", str))
        item.getAxis("left").setTicks([[(-row, name) for row, name in enumerate(names)]])
        item.getAxis("left").setWidth(max(map(self.fontMetrics().horizontalAdvance, names), default=0) + 8)
        return item

    def _dots(self, item: Any, across: Array, up: Array, colour: str) -> None:
        item.addItem(graphics().ScatterPlotItem(across, up, size=6, pen=None, brush=translucent(colour, 0.5)))

    def _nearest(self, key: str, x: float, y: float) -> int | None:
        if key not in self._points:
            return None
        across, up, points = self._points[key]
        away = {
            at: math.hypot(across.share(a) - across.share(x), up.share(b) - up.share(y))
            for at, (a, b) in points.items()
        }
        return min((at for at in away if away[at] < 0.1), key=away.__getitem__, default=None)

    def _describe(self, key: str, x: float, y: float) -> list[Section]:
        if self._results is None or (number := self._nearest(key, x, y)) is None:
            return []
        return [Section(f"Trial {number}", [" ".join(self._results.trials[number].labels) or "The baseline"])]

    def _choose(self, key: str, x: float, y: float) -> None:
        if (number := self._nearest(key, x, y)) is not None:
            self.trial_chosen.emit(number)
