"""What to fix first. A click on a finding sets up the views that show it."""

from functools import partial

from PySide6.QtCore import QSizeF, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QTextOption
from PySide6.QtWidgets import QFrame, QLabel, QScrollArea, QSizePolicy, QTextEdit, QVBoxLayout, QWidget

from tracetune.analyses.findings import wording
from tracetune.analyses.findings.entries import Entry, entries_of
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.sheets.diagnoses import findings_sheet
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.views.state.diagnosis import Diagnosis
from tracetune.views.state.history import History
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
from tracetune.views.style.text import button_text, plain_label, tooltip
from tracetune.views.widgets.pane import Pane, link_button

_AFTER_LAYOUT_MS = 50


class Card(QFrame):
    """One finding, or several with one advice. Its explanation and its advice are shown only while the card is open."""

    chosen = Signal()
    member_chosen = Signal(object)  # one of several findings that the card stands for
    code_wanted = Signal(str, int)
    experiment_wanted = Signal(object)

    def __init__(self, entry: Entry) -> None:
        super().__init__()
        self.entry = entry
        self.finding = finding = entry.summary
        self.setProperty("role", "finding")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(9, 6, 7, 7)
        layout.setSpacing(3)
        if finding.gain_s and finding.gain_share:
            gain = f"{show(finding.gain_s, Unit.SECONDS)} to gain · {finding.gain_share:.0%}"
            if finding.caveats:
                gain = f"≈ {gain}"
            layout.addWidget(_paragraph(gain, "gain"))
        layout.addWidget(_paragraph(finding.title))
        for member, line in zip(entry.members, entry.lines(), strict=False):
            link = link_button(button_text(line, longest=34), partial(self.member_chosen.emit, member))
            link.setStyleSheet("padding: 0")
            link.setToolTip(tooltip(member.title))
            layout.addWidget(link, alignment=Qt.AlignmentFlag.AlignLeft)
        if finding.file:
            place = button_text(wording.place_text(finding, whole_path=False), longest=30)
            self.place = link_button(place, lambda: self.code_wanted.emit(finding.file, finding.line or 0))
            self.place.setStyleSheet("padding-left: 0")
            self.place.setToolTip("Show it in the Code pane")
            layout.addWidget(self.place, alignment=Qt.AlignmentFlag.AlignLeft)
        self.offer = link_button("Try it", lambda: self.experiment_wanted.emit(entry.members[0]))
        self.offer.setToolTip("Run the program with each of these remedies, and prove what it gains")
        self.more = _details(finding, self.offer)
        layout.addWidget(self.more)

    def set_open(self, is_open: bool) -> None:
        self.more.setVisible(is_open)
        self.offer.setVisible(is_open and self.finding.can_be_tried)
        self.setProperty("open", is_open)
        self.style().polish(self)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.chosen.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Space):
            self.chosen.emit()
        else:
            super().keyPressEvent(event)


def _details(finding: Finding, offer: QWidget) -> QWidget:
    """The remedies come before the explanation, since the pane is often too low for both."""
    details = QWidget()
    layout = QVBoxLayout(details)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(5)
    for step in wording.steps(finding):
        if step.setting:
            layout.addWidget(_setting(step.setting))
            layout.addWidget(_paragraph(step.comment, "muted"))
        else:
            layout.addWidget(_paragraph(f"→ {step.comment}"))
    layout.addWidget(offer, alignment=Qt.AlignmentFlag.AlignLeft)
    notes = [finding.explanation, wording.further_advice(finding)]
    if finding.gain_range_s:
        notes.append(f"The gain is {wording.range_text(finding)}.")
    notes += [f"The gain may be off: {caveat}." for caveat in finding.caveats]
    for note in filter(None, notes):
        layout.addWidget(_paragraph(note, "muted"))
    return details


def _setting(text: str) -> QTextEdit:
    """A field, since a label cannot break a long setting, and the user will want to copy it."""
    field = QTextEdit()
    field.setPlainText(text)
    field.setReadOnly(True)
    field.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    field.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    field.setTabChangesFocus(True)

    def fit_height(size: QSizeF) -> None:
        field.setFixedHeight(round(size.height()) + field.height() - field.viewport().height())

    field.document().documentLayout().documentSizeChanged.connect(fit_height)
    field.setAccessibleName("Setting to try")
    field.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return field


def _paragraph(text: str, role: str = "") -> QLabel:
    label = plain_label(text.replace("::", "::\N{ZERO WIDTH SPACE}"), role)  # a line may break there
    label.setWordWrap(True)
    label.setMinimumWidth(1)  # a long name is cut, and does not widen the pane
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    policy.setHeightForWidth(True)
    label.setSizePolicy(policy)
    return label


class FindingsPane(Pane):
    def __init__(
        self, kind: PaneKind, diagnosis: Diagnosis, history: History, selector: Selector, requests: WindowRequests
    ) -> None:
        super().__init__(kind)
        self._history = history
        self._selector = selector
        self._requests = requests
        self._diagnosis = diagnosis
        self._open_title = ""
        self.cards: list[Card] = []
        self.status = plain_label(role="muted")
        self.tools.addStretch()
        self.tools.addWidget(self.status)
        self._area = QScrollArea()
        self._area.setWidgetResizable(True)
        self._area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.set_content(self._area)
        diagnosis.changed.connect(self._refresh)

    def sheet(self) -> Sheet:
        return findings_sheet([finding for card in self.cards for finding in card.entry.members])

    def _refresh(self) -> None:
        findings = self._diagnosis.findings
        is_searching = findings is None
        self.status.setText("Searching…" if is_searching else "")
        # The old findings stay during a search under a new filter. Those of another run would mislead.
        if is_searching and self.cards and self.cards[0].finding.trace is self._history.trace:
            return
        self.cards = [Card(entry) for entry in entries_of(findings or [])]
        page = QWidget()
        page.setProperty("role", "page")
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for card in self.cards:
            layout.addWidget(card)
            card.chosen.connect(self._choose)
            card.member_chosen.connect(self._show)
            card.code_wanted.connect(self._requests.code_wanted)
            card.experiment_wanted.connect(self._requests.experiment_wanted)
        layout.addStretch()
        self._area.setWidget(page)
        self._open_chosen_card()

    def _open_chosen_card(self) -> None:
        for card in self.cards:
            card.set_open(card.finding.title == self._open_title or len(self.cards) == 1)

    def _choose(self) -> None:
        card = self.sender()
        if isinstance(card, Card):
            self._open_title = card.finding.title
            self._open_chosen_card()
            # The card has its new height only after the next layout.
            QTimer.singleShot(_AFTER_LAYOUT_MS, card, lambda: self._area.verticalScrollBar().setValue(card.y()))
            self._show(card.finding)

    def _show(self, finding: Finding) -> None:
        self._requests.profile_wanted.emit()
        self._selector.select(finding.selection, reveal=True)
