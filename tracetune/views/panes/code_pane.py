"""Source and machine code side by side, with the time of each line and instruction, and the loops as brackets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from PySide6.QtWidgets import QFrame, QSplitter, QVBoxLayout, QWidget

from tracetune.analyses.charts.source import find_source, read_source, remapping
from tracetune.analyses.code import describing
from tracetune.analyses.code.annotation import Annotation, Destination
from tracetune.analyses.code.choice import code_at, code_label, code_of_loop
from tracetune.analyses.code.samples import all_samples
from tracetune.analyses.selection.selection import Calls, Code
from tracetune.analyses.sheets.code_sheets import code_sheet
from tracetune.basics.errors import TracetuneError
from tracetune.basics.names import shortened
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.saved_views import panes
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.traces.trace import Trace
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.listing import Tokens
from tracetune.views.code.colouring import coloured
from tracetune.views.code.half import Chooser, ElidedLabel, Half
from tracetune.views.code.rows import Row, instruction_rows, source_rows
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
from tracetune.views.style.text import tooltip
from tracetune.views.widgets.editor import ask_where_source_is, open_in_editor
from tracetune.views.widgets.pane import link_button

_MOST_LOOPS = 40


@dataclass(frozen=True)
class Page:
    annotation: Annotation
    code: Code | None
    file: Path | None  # where the source is on this machine
    source: list[Row]
    instructions: list[Row]
    source_note: str
    machine_note: str
    problem: str  # why there is nothing at all to show


class CodePane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector, requests: WindowRequests) -> None:
        super().__init__(kind, inputs, "Click a line, an instruction or a loop's bracket to light its samples")
        self._selector = selector
        self._requests = requests
        self.page: Page | None = None
        self.loops = Chooser("The loops, by the time in their own instructions", letters=33)
        self.summary = ElidedLabel()
        self.add_control("Loop", self.loops)
        self.controls.addWidget(self.summary, 100)

        self.source = Half("Source", "The files that the function's code comes from")
        self.machine = Half("Machine code", "The hot functions")
        self.locate_button = link_button("Locate…", self._ask_for_file)
        self.edit_button = link_button("Open in editor", self._edit)
        self.source.header.addWidget(self.locate_button)
        self.source.header.addWidget(self.edit_button)
        self.set_chart(self._side_by_side())

        for widget in (self.loops, self.source.chooser, self.machine.chooser):
            widget.chosen.connect(self._choose)
        for half in (self.source, self.machine):
            half.listing.chosen.connect(self._choose)
        requests.code_wanted.connect(self._go_to)

    def sheet(self) -> Sheet:
        return code_sheet(self.page.annotation) if self.page else Sheet()

    def depends_on(self, bound: BoundView) -> object:
        selection = bound.selection
        return selection.focused_scope, selection.calls, selection.code, bound.view.source_paths

    def make_job(self, bound: BoundView) -> Callable[[], Page]:
        return partial(_load_page, bound)

    def forget(self) -> None:
        self.page = None

    def show_result(self, page: Page) -> str:
        self.page = page
        self._show_loops(page)
        if not page.problem:
            self._show_source(page)
            self._show_machine_code(page)
        return page.problem

    def locate(self, file: Path) -> None:
        """Take this as the file that is shown, and look for the trace's other files relative to it."""
        if self.page and self.page.annotation.file:
            recorded_prefix, folder = remapping(self.page.annotation.file, file)
            self.inputs.current_view.add_source_paths({recorded_prefix: folder})

    def _side_by_side(self) -> QWidget:
        splitter = QSplitter()
        splitter.setChildrenCollapsible(False)
        splitter.addWidget(self.source)
        splitter.addWidget(self.machine)
        splitter.setSizes([10_000, 9_000])  # only their ratio counts
        rule = QFrame()
        rule.setProperty("role", "rule")
        rule.setFixedHeight(1)
        both = QWidget()
        layout = QVBoxLayout(both)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(rule)
        layout.addWidget(splitter, 1)
        return both

    def _show_loops(self, page: Page) -> None:
        annotation = page.annotation
        shown = annotation.loop
        loops = [loop for index, loop in enumerate(annotation.loops) if index < _MOST_LOOPS or loop is shown]
        choices = [
            (
                f"{show(loop.share, Unit.FRACTION)}  {describing.where(loop)}  {shortened(loop.function)}",
                code_of_loop(loop),
            )
            for loop in loops
        ]
        current = next((index for index, loop in enumerate(loops) if loop is shown), -1)
        self.loops.offer(choices, current, "Choose one" if loops else "None")
        if shown:
            self.summary.setText(describing.summary(shown))
            facts = [f"{label.capitalize()}: {text}" if label else text for label, text in describing.facts(shown)]
            self.summary.setToolTip(tooltip("\n".join([describing.summary(shown), *facts])))
        else:
            self.summary.setText(_outside_loops(page))
            self.summary.setToolTip("")

    def _show_source(self, page: Page) -> None:
        annotation = page.annotation
        name = PurePosixPath(annotation.file).name
        _offer(
            self.source.chooser, annotation, annotation.files, annotation.file, lambda file: PurePosixPath(file).name
        )
        self.source.chooser.setToolTip(tooltip(str(page.file or annotation.file or name)))
        self.locate_button.setVisible(bool(annotation.file))
        self.edit_button.setVisible(page.file is not None)
        at_line = next((index for index, row in enumerate(page.source) if row.code.line >= annotation.line), 0)
        subject = (annotation.file, page.file)
        self.source.show_rows(subject, page.source, annotation.total, at_line, page.source_note)

    def _show_machine_code(self, page: Page) -> None:
        annotation = page.annotation
        function = annotation.function
        name = function.name if function else ""
        _offer(self.machine.chooser, annotation, annotation.functions, name, shortened)
        if function:
            about = "\n".join(filter(None, (function.name, function.module, function.producer)))
            origin = (f"in {PurePosixPath(function.module).name}", function.optimisation_flag)
            self.machine.show_detail(" · ".join(filter(None, origin)), about)
        else:
            self.machine.show_detail("", "")
        # A line without instructions, such as a comment, leaves the machine code where it is.
        hottest = None if page.code else annotation.hottest_instruction
        self.machine.show_rows(function, page.instructions, annotation.total, hottest, page.machine_note)

    def _choose(self, code: Code) -> None:
        self._selector.change(code=code)

    def _go_to(self, file: str, line: int) -> None:
        trace = self.inputs.history.trace
        if trace is None:
            return
        if len(all_samples(trace)) == 0:
            self._show_in_source_pane(trace, file, line)
            return
        if self.isHidden():
            self._requests.only_panes_wanted.emit(("calls", "timeline"))
            self._requests.pane_wanted.emit(self.key)
        self._choose(code_at(trace, file, line))

    def _show_in_source_pane(self, trace: Trace, file: str, line: int) -> None:
        """Without samples, a line is known only as the place of a region, which the Source pane shows."""
        regions = trace.regions
        for region in np.flatnonzero(regions.first_line == line).tolist():
            if regions.file[region] == file:
                self._selector.change(calls=Calls((regions.name[region],), rooted=False, inclusive=True))
                break
        self._requests.pane_wanted.emit("source")

    def _ask_for_file(self) -> None:
        if self.page and (file := ask_where_source_is(self, self.page.annotation.file)):
            self.locate(file)

    def _edit(self) -> None:
        if self.page and self.page.file:
            try:
                open_in_editor(self.page.file, max(self.page.annotation.line, 1))
            except TracetuneError as error:
                self.failed.emit(str(error))


def _offer(
    chooser: Chooser, annotation: Annotation, choices: list[Destination], shown: str, short: Callable[[str], str]
) -> None:
    texts = [f"{show(choice.seconds / annotation.total, Unit.FRACTION)}  {short(choice.name)}" for choice in choices]
    current = next((index for index, choice in enumerate(choices) if choice.name == shown), -1)
    chooser.offer(list(zip(texts, (choice.code for choice in choices), strict=True)), current, short(shown))


def _outside_loops(page: Page) -> str:
    """What to say in place of a loop's summary."""
    if page.code is None:
        return ""
    seconds = page.annotation.chosen_seconds
    if not seconds:
        return f"{code_label(page.code)} has no samples"
    return f"{code_label(page.code)}: {show(seconds, Unit.SECONDS)}"


def _load_page(bound: BoundView) -> Page:
    annotation = panes.annotated_code(bound)
    code = bound.selection.code
    file, text, source_note = _source_text(bound, annotation)
    machine_note = ""
    if annotation.function is None:
        machine_note = describing.no_code_because(bound.trace) or "only the machine code of hot functions is kept"
    return Page(
        annotation=annotation,
        code=code,
        file=file,
        source=source_rows(annotation, text, code) if annotation.file else [],
        instructions=instruction_rows(annotation, code),
        source_note=source_note,
        machine_note=machine_note,
        problem=_why_nothing(bound, annotation),
    )


def _source_text(bound: BoundView, annotation: Annotation) -> tuple[Path | None, Tokens | None, str]:
    """The file, its text, and a note on what is wrong with it."""
    if not annotation.file:
        return None, None, describing.no_lines_because(annotation.function) if annotation.function else ""
    file = find_source(bound.trace, annotation.file, bound.view.source_paths)
    if file is None:
        return None, None, f"cannot find {annotation.file}. Locate it, and the files beside it are found too"
    try:
        text = coloured(file.name, read_source(file), [annotation.line, *annotation.line_times])
    except TracetuneError as error:
        return None, None, f"cannot show {error}"
    if max(annotation.line_times, default=0) > len(text):
        return file, None, f"the file {file} is not the one that was compiled: it is too short"
    return file, text, ""


def _why_nothing(bound: BoundView, annotation: Annotation) -> str:
    if annotation.file or annotation.function:
        return ""
    if len(all_samples(bound.trace)) == 0:
        return describing.no_code_because(bound.trace)
    if annotation.samples:
        return "this code has no source lines, and its machine code was not kept; build it with -g, and record again"
    if bound.selection.calls:
        return "no sample fell into the selected calls"
    return "no sample fell into the filter"
