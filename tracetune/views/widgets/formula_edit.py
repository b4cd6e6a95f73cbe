"""Fields for a formula, which complete names and underline a mistake."""

import re

from PySide6.QtCore import QPoint, QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemView, QComboBox, QCompleter, QLineEdit, QSizePolicy, QToolTip

from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.catalogue.vocabulary import vocabulary
from tracetune.analyses.formulas.parser import parse
from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.basics.errors import FormulaError, UsageError
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.style.text import tooltip

# The unfinished name at the end of a text: `inside("sol`, a name after an opening backtick, or a plain name.
_LAST_WORD = re.compile(r"""(\w+\("[^"]*|`[^`]*|(?<![\w.])[^\W\d][\w:]*)$""")
# The token at the start of a text: a name in backticks, a string, a plain name or number, or any one character.
_FIRST_TOKEN = re.compile(r"""`[^`]*`?|"[^"]*"?|[\w.:]+|.?""")
_ERROR_COLOUR = "#e5484d"
_COMPLETING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab)
_POPUP_PADDING = 24


class FormulaEdit(QLineEdit):
    def __init__(self, history: History, current_view: CurrentView) -> None:
        super().__init__()
        self._history = history
        self._current_view = current_view
        self.error: FormulaError | None = None
        self._words = QStringListModel(self)
        self.names = QCompleter(self._words, self)
        self.names.setWidget(self)
        self.names.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.names.setFilterMode(Qt.MatchFlag.MatchContains)
        self.names.activated[str].connect(self._complete_with)  # type: ignore[index]
        self.textChanged.connect(self.check)
        self.textEdited.connect(self._offer_completions)

    def check(self) -> None:
        """Sets `error` to the first mistake in the text, or to None."""
        self.error = self._find_error(self.text())
        self.update()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """While completions are on offer, Tab picks one and does not move the focus."""
        if self._popup().isVisible():
            return False
        return super().focusNextPrevChild(forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup = self._popup()
        if popup.isVisible() and event.key() in _COMPLETING_KEYS:
            popup.hide()
            # Enter completes only a name that the user has picked; Tab takes the first one otherwise.
            if popup.currentIndex().isValid() or event.key() == Qt.Key.Key_Tab:
                self._complete_with(popup.currentIndex().data() or self.names.currentCompletion())
                return
        super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.error:
            self._underline_token_at(self.error.position)

    def _find_error(self, text: str) -> FormulaError | None:
        trace = self._history.trace
        if trace is None or not text.strip():
            return None
        formulas = self._current_view.view.formulas
        full_text = with_definitions(text, formulas)
        try:
            if text not in metrics_of(trace) and text not in formulas:
                parse(text)
            find_metric(trace, full_text)
        except FormulaError as error:
            # The position counts the definitions that were put in front of the typed text.
            prefix_length = len(error.formula) - len(text)
            return FormulaError(text, max(error.position - prefix_length, 0), error.problem)
        except UsageError as error:
            return FormulaError(text, 0, str(error))
        return None

    def _underline_token_at(self, position: int) -> None:
        text = self.text()
        width_of = self.fontMetrics().horizontalAdvance
        # A long text scrolls within the field, so its start is found from the cursor.
        text_left = self.cursorRect().center().x() - width_of(text[: self.cursorPosition()])
        left = text_left + width_of(text[:position])
        token = _FIRST_TOKEN.match(text[position:])
        width = max(width_of(token[0] if token else ""), 8)
        with QPainter(self) as painter:
            painter.fillRect(left, self.height() - 4, width, 2, QColor(_ERROR_COLOUR))

    def _popup(self) -> QAbstractItemView:
        popup = self.names.popup()
        assert popup is not None
        return popup

    def _word_before_cursor(self) -> re.Match[str] | None:
        return _LAST_WORD.search(self.text()[: self.cursorPosition()])

    def _offer_completions(self) -> None:
        """Offers the names that contain the word being typed; those that start with it come first."""
        word = self._word_before_cursor()
        typed = word[0] if word else ""
        trace = self._history.trace
        names = vocabulary(trace, self._current_view.view.formulas) if typed and trace else []
        self._words.setStringList(sorted(names, key=lambda name: not name.lower().startswith(typed.lower())))
        self.names.setCompletionPrefix(typed)
        if typed and self.names.completionCount() and typed not in self._words.stringList():
            place = self.cursorRect()
            place.setWidth(max(self._popup().sizeHintForColumn(0) + _POPUP_PADDING, 180))
            self.names.complete(place)
        else:
            self._popup().hide()

    def _complete_with(self, name: str) -> None:
        if word := self._word_before_cursor():
            self.setSelection(word.start(), len(word[0]))
        self.insert(name)
        self._popup().hide()


class FormulaBox(QComboBox):
    """A drop-down list of the usual metrics, into which any formula can be typed."""

    chosen = Signal(str)

    def __init__(self, history: History, current_view: CurrentView, usual: tuple[str, ...], empty: str = "") -> None:
        """`usual` are the metrics to offer. If having no formula is allowed, `empty` is the label of that choice."""
        super().__init__()
        self._history = history
        self._current_view = current_view
        self._usual = usual
        self._empty_label = empty
        self._formula = ""  # the one in effect, which is not what the user may be typing
        self.edit = FormulaEdit(history, current_view)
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
        """Shows the formula that is in effect. If that has not changed, it leaves alone what the user is typing."""
        if text != self._formula or not self.edit.hasFocus():
            self._formula = text
            self.edit.setText(text)
            self.edit.setCursorPosition(0)

    def showPopup(self) -> None:
        choices = self._choices()
        self.clear()
        if self._empty_label:
            self.addItem(self._empty_label, "")
        for choice in choices:
            self.addItem(choice, choice)
        self.setCurrentIndex(self.findData(self._formula))
        self.edit.setText(self._formula)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + _POPUP_PADDING)
        super().showPopup()

    def _choices(self) -> list[str]:
        """The usual choices that this trace can serve, then the user's formulas, then the trace's counters."""
        trace = self._history.trace
        metrics = metrics_of(trace) if trace else {}
        choices = []
        for key in self._usual:
            metric = metrics.get(key)
            if metric is None or (metric.relevant and not metric.unavailable):
                choices.append(key)
        choices += self._current_view.view.formulas
        if trace:
            choices += [name for name in trace.counters.name if name in metrics]
        return list(dict.fromkeys(choices))

    def _commit(self, text: str) -> None:
        is_allowed = bool(text or self._empty_label)
        self.edit.setText(text if is_allowed else self._formula)
        if self.edit.error:
            QToolTip.showText(self.mapToGlobal(QPoint(0, self.height())), tooltip(self.edit.error.problem), self)
        elif is_allowed:
            self.chosen.emit(text)
