"""A line for a formula, which completes names and points at a mistake."""

import re

from PySide6.QtCore import QPoint, QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QCompleter, QLineEdit, QSizePolicy, QToolTip

from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.catalogue.vocabulary import vocabulary
from tracetune.analyses.formulas.syntax import parse, with_definitions
from tracetune.basics.errors import FormulaError, UsageError
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import tooltip

_LAST_WORD = re.compile(r"""(\w+\("[^"]*|`[^`]*|(?<![\w.])[^\W\d][\w:]*)$""")
_ERROR_COLOUR = "#e5484d"


class FormulaEdit(QLineEdit):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.error: FormulaError | None = None
        self._words = QStringListModel(self)
        self.names = QCompleter(self._words, self)
        self.names.setWidget(self)
        self.names.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.names.setFilterMode(Qt.MatchFlag.MatchContains)
        self.names.activated[str].connect(self._insert)  # type: ignore[index]
        self.textChanged.connect(self.check)
        self.textEdited.connect(self._offer)

    def check(self) -> None:
        text, trace, self.error = self.text(), self._workspace.trace, None
        if text.strip() and trace:
            whole = with_definitions(text, self._workspace.view.formulas)
            try:
                if text not in metrics_of(trace) and text not in self._workspace.view.formulas:
                    parse(text)
                find_metric(trace, whole)
            except FormulaError as error:
                self.error = FormulaError(text, max(error.position - len(error.formula) + len(text), 0), error.problem)
            except UsageError as error:
                self.error = FormulaError(text, 0, str(error))
        self.update()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Tab completes while there is something to complete."""
        popup = self.names.popup()
        return not (popup and popup.isVisible()) and super().focusNextPrevChild(forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup = self.names.popup()
        if popup and popup.isVisible() and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab):
            popup.hide()
            if popup.currentIndex().isValid() or event.key() == Qt.Key.Key_Tab:
                self._insert(popup.currentIndex().data() or self.names.currentCompletion())
                return
        super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.error:
            text, at, width = self.text(), self.error.position, self.fontMetrics().horizontalAdvance
            word = re.match(r"""`[^`]*`?|"[^"]*"?|[\w.:]+|.?""", text[at:])
            left = self.cursorRect().center().x() + width(text[:at]) - width(text[: self.cursorPosition()])
            with QPainter(self) as painter:
                painter.fillRect(
                    left, self.height() - 4, max(width(word[0] if word else ""), 8), 2, QColor(_ERROR_COLOUR)
                )

    def _offer(self) -> None:
        word, trace, popup = (
            _LAST_WORD.search(self.text()[: self.cursorPosition()]),
            self._workspace.trace,
            self.names.popup(),
        )
        assert popup is not None
        typed = word[0].lower() if word else ""
        words = vocabulary(trace, self._workspace.view.formulas) if typed and trace else []
        self._words.setStringList(sorted(words, key=lambda each: not each.lower().startswith(typed)))
        self.names.setCompletionPrefix(word[0] if word else "")
        if word and self.names.completionCount() and word[0] not in self._words.stringList():
            place = self.cursorRect()
            place.setWidth(max(popup.sizeHintForColumn(0) + 24, 180))
            self.names.complete(place)
        else:
            popup.hide()

    def _insert(self, name: str) -> None:
        if word := _LAST_WORD.search(self.text()[: self.cursorPosition()]):
            self.setSelection(word.start(), len(word[0]))
        self.insert(name)
        if popup := self.names.popup():
            popup.hide()


class FormulaBox(QComboBox):
    """Offers the usual choices, and takes any formula."""

    chosen = Signal(str)

    def __init__(self, workspace: Workspace, usual: tuple[str, ...], empty: str = "") -> None:
        """`empty` names the choice of no formula, where that is one."""
        super().__init__()
        self._workspace, self._usual, self._empty, self._shown = workspace, usual, empty, ""
        self.edit = FormulaEdit(workspace)
        self.edit.setPlaceholderText(empty)
        self.setLineEdit(self.edit)
        self.setCompleter(None)  # type: ignore[arg-type]
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setMaxVisibleItems(24)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setMinimumWidth(80)
        self.setMaximumWidth(260)
        self.setToolTip("A metric or a formula, such as: ipc where useful")
        self.activated.connect(lambda index: self._commit(self.itemData(index)))
        self.edit.returnPressed.connect(lambda: self._commit(self.edit.text().strip()))

    def show_formula(self, text: str) -> None:
        if text != self._shown or not self.edit.hasFocus():
            self._shown = text
            self.edit.setText(text)
            self.edit.setCursorPosition(0)

    def showPopup(self) -> None:
        trace = self._workspace.trace
        metrics = metrics_of(trace) if trace else {}
        keys = [
            key for key in self._usual if key not in metrics or (metrics[key].relevant and not metrics[key].unavailable)
        ]
        keys += [
            *self._workspace.view.formulas,
            *(name for name in (trace.counters.name if trace else ()) if name in metrics),
        ]
        self.clear()
        for label, key in [*[(self._empty, "")] * bool(self._empty), *((key, key) for key in dict.fromkeys(keys))]:
            self.addItem(label, key)
        self.setCurrentIndex(self.findData(self._shown))
        self.edit.setText(self._shown)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        super().showPopup()

    def _commit(self, text: str) -> None:
        self.edit.setText(text if text or self._empty else self._shown)
        if self.edit.error:
            QToolTip.showText(self.mapToGlobal(QPoint(0, self.height())), tooltip(self.edit.error.problem), self)
        elif text or self._empty:
            self.chosen.emit(text)
