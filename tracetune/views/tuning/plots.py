"""An experiment in four plots: its progress, the spread of its runs, its Pareto front, and the settings' effects."""

import math
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tracetune.analyses.sheets.details import Section
from tracetune.basics.arrays import Array
from tracetune.tuning.reporting import plot_data
from tracetune.tuning.reporting.objectives import OBJECTIVES, times
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import BASELINE, Effect, Trial
from tracetune.tuning.toolchain.compilers import NO_FMA
from tracetune.views.charts.plot import LINE_COLOURS, Axis, Plot, graphics
from tracetune.views.style.text import button_text
from tracetune.views.style.theme import theme, translucent
from tracetune.views.tuning.parts import PlotGrid

_LEADERS_SHOWN = 3
_EFFECTS_SHOWN = 7
_LONGEST_SETTING = 26  # in characters
_GAIN_COLOUR = LINE_COLOURS[2]
_LOSS_COLOUR = LINE_COLOURS[1]
_POINTER_REACH = 0.1  # as a share of the axes


class _Front(NamedTuple):
    """What the plot of the Pareto front shows, for finding the trial under the pointer."""

    x_axis: Axis
    y_axis: Axis
    points: dict[int, tuple[float, float]]  # by trial


class TrialPlots(QWidget):
    trial_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._results: Results | None = None
        self._front: _Front | None = None
        self._progress_plot = Plot()
        self._spread_plot = Plot()
        self._front_plot = Plot(self._describe_point)
        self._effects_plot = Plot()

        grid = PlotGrid(self)
        grid.add_plot(self._progress_plot, "Best so far, as the search sees it")
        self._spread_title = grid.add_plot(self._spread_plot)
        self._front_title = grid.add_plot(self._front_plot)
        self._effects_title = grid.add_plot(self._effects_plot)

        self._front_plot.clicked.connect(self._choose_point)
        self._progress_plot.theme_changed.connect(lambda: self.show_results(self._results))

    def show_results(self, results: Results | None) -> None:
        self._results = results
        self.setVisible(bool(results and results.runs))
        if results and results.runs:
            self._draw_progress(results)
            self._draw_spread(results)
            self._draw_front(results)
            self._draw_effects(results)

    def _draw_progress(self, results: Results) -> None:
        moments, gains, best_gains = np.array(plot_data.best_so_far(results)).T
        end = max(results.facts["spent_s"], 1)
        gain_axis = Axis.around(np.append(gains, 1.05), "Gain", times, "linear")
        item = self._progress_plot.with_axes(Axis.of_time(0, end), gain_axis)
        _add_dots(item, moments, gains, theme().muted)
        item.plot(np.append(moments, end), best_gains, stepMode="center", pen=_thick_pen(theme().accent))

    def _draw_spread(self, results: Results) -> None:
        """Gives the baseline and the leaders a row each, with a dot for each run and a bar at the median."""
        objective = results.experiment.search.quantity
        values = plot_data.round_values(results, objective, "confirmation")
        if values:
            self._spread_title.setText(f"{OBJECTIVES[objective].label} of each confirming run")
        else:
            values = plot_data.round_values(results, objective)
            self._spread_title.setText(f"{OBJECTIVES[objective].label} of each run")

        measured = [results.trials[number] for number in values if number != BASELINE]
        working = [trial for trial in measured if not trial.has_failed]
        leaders = sorted(working, key=lambda trial: trial.cost)[:_LEADERS_SHOWN]
        trials = [results.trials[BASELINE], *leaders]
        rows = [np.array(values.get(trial.number, [])) for trial in trials]
        axis = Axis.around(np.concatenate(rows), "", OBJECTIVES[objective].show, "linear")
        item = self._with_named_rows(self._spread_plot, axis, [_name_of(trial) for trial in trials])
        for row, row_values in enumerate(rows):
            colour = theme().muted if row == 0 else theme().accent
            jitter = 0.25 * np.sin(np.arange(len(row_values)) * 2.4)  # keeps equal values from hiding each other
            _add_dots(item, row_values, jitter - row, colour)
            if len(row_values) > 0:
                median = np.median(row_values)
                item.plot([median, median], [-row - 0.38, -row + 0.38], pen=_thick_pen(colour))

    def _draw_front(self, results: Results) -> None:
        objective = results.experiment.search.objective
        other = "size" if objective == "time" else objective
        self._front_title.setText(f"Pareto front of run time and {OBJECTIVES[other].label.lower()}")
        points, front = plot_data.pareto(results, "time", other)
        if not points:
            return
        run_times, other_values = np.array(list(points.values())).T
        self._front = _Front(_objective_axis("time", run_times), _objective_axis(other, other_values), points)
        item = self._front_plot.with_axes(self._front.x_axis, self._front.y_axis)
        _add_dots(item, run_times, other_values, theme().muted)
        front_x, front_y = np.array([points[number] for number in front]).T
        accent = theme().accent
        item.plot(
            front_x, front_y, pen=_thick_pen(accent), symbol="o", symbolSize=7, symbolBrush=accent, symbolPen=None
        )

    def _draw_effects(self, results: Results) -> None:
        effects, are_measured = plot_data.effects(results)
        if are_measured:
            self._effects_title.setText("Effect of each of the winner's settings")
        else:
            self._effects_title.setText("Effects, estimated from the search")
        largest = _largest_effects(effects)
        gains = np.array([gain for _, gain in largest])
        names = [_short_name(setting) for setting, _ in largest]
        axis = Axis.around(np.append(gains, [1, 1.02]), "", times, "linear")
        item = self._with_named_rows(self._effects_plot, axis, names)
        if not largest:
            return
        bars = graphics().BarGraphItem(
            x0=np.minimum(gains, 1),
            width=abs(gains - 1),
            y=-np.arange(len(gains)),
            height=0.6,
            brushes=[_GAIN_COLOUR if gain > 1 else _LOSS_COLOUR for gain in gains],
            pen=graphics().mkPen(None),
        )
        item.addItem(bars)

    def _with_named_rows(self, plot: Plot, x_axis: Axis, names: list[str]) -> Any:
        """Clears the plot, and returns its item. The rows lie at y = 0, -1, -2 and so on."""
        row_count = max(len(names), 2)
        item = plot.with_axes(x_axis, Axis(0.4 - row_count, 0.6, "", str))
        widest_name = max(map(self.fontMetrics().horizontalAdvance, names), default=0)
        left_axis = item.getAxis("left")
        left_axis.setTicks([[(-row, name) for row, name in enumerate(names)]])
        left_axis.setWidth(widest_name + 8)
        return item

    def _trial_near(self, x: float, y: float) -> int | None:
        if self._front is None:
            return None
        x_axis, y_axis, points = self._front
        pointer = (x_axis.share(x), y_axis.share(y))
        distances = {}
        for number, (point_x, point_y) in points.items():
            distance = math.dist(pointer, (x_axis.share(point_x), y_axis.share(point_y)))
            if distance < _POINTER_REACH:
                distances[number] = distance
        return min(distances, key=lambda number: distances[number], default=None)

    def _describe_point(self, x: float, y: float) -> list[Section]:
        number = self._trial_near(x, y)
        if self._results is None or number is None:
            return []
        settings = " ".join(self._results.trials[number].labels)
        return [Section(f"Trial {number}", [settings or "The baseline"])]

    def _choose_point(self, x: float, y: float) -> None:
        number = self._trial_near(x, y)
        if number is not None:
            self.trial_chosen.emit(number)


def _objective_axis(objective: str, values: Array) -> Axis:
    words = OBJECTIVES[objective]
    return Axis.around(values, "", words.show, "linear").in_bytes(words.column.endswith("_bytes"))


def _name_of(trial: Trial) -> str:
    if trial.number == BASELINE:
        return "Baseline"
    if trial.is_reference:
        return "-O3 native"
    return f"Trial {trial.number}"


def _largest_effects(effects: list[Effect]) -> list[tuple[str, float]]:
    """Returns the settings that matter most, for better or worse, with their gains; the highest gain first."""
    gains = [(effect.setting, effect.gain.ratio) for effect in effects if effect.gain]
    gains.sort(key=lambda pair: abs(math.log(pair[1])), reverse=True)
    return sorted(gains[:_EFFECTS_SHOWN], key=lambda pair: pair[1], reverse=True)


def _short_name(setting: str) -> str:
    shortened = button_text(setting.removesuffix(f" {NO_FMA}"), _LONGEST_SETTING)
    return shortened.replace("&&", "&")  # a button needs its ampersands doubled, but an axis does not


def _thick_pen(colour: str) -> Any:
    return graphics().mkPen(colour, width=2)


def _add_dots(item: Any, x: Array, y: Array, colour: str) -> None:
    item.addItem(graphics().ScatterPlotItem(x, y, size=6, pen=None, brush=translucent(colour, 0.5)))
