"""The selection, the marked call and the run, in words."""

import math

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QTextBrowser

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.sheets.call_details import call_sections
from tracetune.analyses.sheets.details import Section, call_facts, run_sections, wait_section
from tracetune.basics.sheet import Sheet
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.history import History
from tracetune.views.state.state import Mark, State
from tracetune.views.state.stepper import Stepper
from tracetune.views.style.text import sections_html
from tracetune.views.widgets.pane import Pane


class DetailsPane(Pane):
    def __init__(self, kind: PaneKind, history: History, results: CurrentResults, stepper: Stepper) -> None:
        super().__init__(kind)
        self._history = history
        self._results = results
        self._stepper = stepper
        self.tools.addStretch()
        self.browser = QTextBrowser()
        self.browser.setOpenLinks(False)
        self.browser.document().setDocumentMargin(9)
        self.set_content(self.browser)
        self._sections: list[Section] = []
        self._shown_mark: Mark | None = None
        results.changed.connect(self._refresh)
        history.changed.connect(self._follow_mark)

    def sheet(self) -> Sheet:
        titles = []
        labels = []
        values = []
        for section in self._sections:
            notes = [("", note) for note in section.notes]
            for label, value in [*notes, *section.facts]:
                titles.append(section.title)
                labels.append(label)
                values.append(value)
        return Sheet({"section": titles, "fact": labels, "value": values})

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        # The theme's colours are part of the HTML. Qt may send this event before __init__ has finished.
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_sections"):
            self.browser.setHtml(sections_html(self._sections))

    def _follow_mark(self) -> None:
        state = self._history.state
        if state and state.mark is not self._shown_mark:
            self._refresh()

    def _refresh(self) -> None:
        state = self._history.state
        self._shown_mark = state.mark if state else None
        sections = self._sections_for(state) if state else []
        if sections != self._sections:  # setting the same text again would scroll it to the top
            self._sections = sections
            self.browser.setHtml(sections_html(sections))

    def _sections_for(self, state: State) -> list[Section]:
        trace = state.run.trace
        results = self._results.latest
        wait = self._stepper.marked_wait
        sections = []
        if state.mark and state.mark.hops:
            sections.append(Section("From the wait to its cause", [hop.sentence(trace) for hop in state.mark.hops]))
        elif wait is not None:
            sections.append(wait_section(trace, wait))
        if results:
            sections += results.details
        if state.mark:
            sections.append(_mark_section(state, state.mark))
            sections += call_sections(trace, state.mark.location, state.mark.path, state.mark.call)
        sections += run_sections(trace)
        if results:
            sections += results.health
        return sections


def _mark_section(state: State, mark: Mark) -> Section:
    trace = state.run.trace
    facts = call_facts(trace, mark.location, mark.call)
    if mark.rank is None:
        return Section("This call", facts=facts)

    metric = find_metric(trace, state.selection.metric)
    _, duration_text = facts[-1]
    if not metric.balance and math.isfinite(mark.value) and metric.show(mark.value) != duration_text:
        facts.append((metric.label, metric.show(mark.value)))
    title = "Worst instance" if mark.rank == 0 else f"Instance {mark.rank + 1:,}"
    notes = (
        []
        if state.selection.calls and not state.selection.calls.is_search
        else [trace.short_name(trace.path_name(mark.path))]
    )
    return Section(title, notes, facts)
