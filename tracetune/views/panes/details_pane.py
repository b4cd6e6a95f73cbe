"""The selection, the marked call and the run, in words."""

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QTextBrowser

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.sheets.details import Section, call_facts, run_sections, wait_section
from tracetune.basics.sheet import Sheet
from tracetune.views.state.workspace import State, Workspace
from tracetune.views.style.text import sections_html
from tracetune.views.widgets.pane import Pane


class DetailsPane(Pane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Details", workspace)
        self.tools.addStretch()
        self.browser = QTextBrowser()
        self.browser.setOpenLinks(False)
        self.browser.document().setDocumentMargin(9)
        self.set_content(self.browser)
        self._sections: list[Section] = []
        self._mark: object = None
        workspace.results_changed.connect(self._refresh)
        workspace.state_changed.connect(self._follow_mark)

    def sheet(self) -> Sheet:
        rows = [
            (section.title, label, value)
            for section in self._sections
            for label, value in [*(("", note) for note in section.notes), *section.facts]
        ]
        return Sheet({key: [row[index] for row in rows] for index, key in enumerate(("section", "fact", "value"))})

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_sections"):
            self.browser.setHtml(sections_html(self._sections))

    def _follow_mark(self) -> None:
        if self.workspace.state and self.workspace.state.mark is not self._mark:
            self._refresh()

    def _refresh(self) -> None:
        state, results = self.workspace.state, self.workspace.results
        self._mark = state.mark if state else None
        sections: list[Section] = []
        if state:
            trace, wait, hops = state.run.trace, self.workspace.marked_wait, state.mark.hops if state.mark else ()
            sections += [Section("From the wait to its cause", [hop.sentence(trace) for hop in hops])] if hops else []
            sections += [] if wait is None or hops else [wait_section(trace, wait)]
            sections += [*(results.details if results else []), *_mark_sections(state), *run_sections(trace)]
            sections += results.health if results else []
        if sections != self._sections:
            self._sections = sections
            self.browser.setHtml(sections_html(sections))


def _mark_sections(state: State) -> list[Section]:
    trace, mark = state.run.trace, state.mark
    if mark is None:
        return []
    facts = call_facts(trace, mark.location, mark.call)
    if mark.rank is None:
        return [Section("This call", facts=facts)]
    metric = find_metric(trace, state.selection.metric)
    if not metric.balance and metric.show(mark.value) != facts[-1][1]:
        facts.append((metric.label, metric.show(mark.value)))
    title = "Worst instance" if mark.rank == 0 else f"Instance {mark.rank + 1:,}"
    return [Section(title, [] if state.selection.calls else [trace.path_name(mark.path)], facts)]
