"""What all panes share: a title bar with room for tools, and a menu that copies and exports."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QSize, Qt, Signal
from PySide6.QtGui import QAction, QImage, QImageWriter, QKeySequence, QPixmap
from PySide6.QtWidgets import (
    QApplication,
    QDockWidget,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from tracetune.basics.errors import TracetuneError
from tracetune.basics.sheet import Sheet
from tracetune.overwriting import WouldOverwrite, require_replaceable, writing_output
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.views.style.icons import icon
from tracetune.views.style.text import plain_label
from tracetune.writers import sheets

TITLE_BAR_HEIGHT = 29
PICTURE_FILTER = "PNG picture (*.png)"
_TABLE_FILTER = "CSV (*.csv);;JSON (*.json)"


class Pane(QDockWidget):
    """A subclass calls `set_content`, and either implements `sheet` or sets `has_table` to False."""

    failed = Signal(str)  # the window shows these in its banner
    notice = Signal(str)  # and these for a moment, in its menu bar
    figure_wanted = Signal()
    maximising_wanted = Signal()
    has_table = True

    def __init__(self, kind: PaneKind) -> None:
        super().__init__(kind.title)
        self.setObjectName(kind.title)  # Qt saves the layout under this name
        self.kind = kind
        self.key = kind.key
        # If a pane has commands, the window gives them a menu, and lists their keys under "Keys and mouse".
        self.commands: list[QAction] = []
        self.tools = QHBoxLayout()  # the free part of the title bar
        self.tools.setSpacing(2)
        self.menu = self._make_menu()
        self.setTitleBarWidget(self._make_title_bar())

    def set_content(self, content: QWidget) -> None:
        self.setWidget(content)
        content.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        content.customContextMenuRequested.connect(lambda _: self.menu.popup(self.cursor().pos()))

    def sheet(self) -> Sheet:
        """Return the table as it is shown, with unrounded numbers."""
        raise NotImplementedError

    def picture(self) -> QPixmap:
        content = self.widget()
        assert content is not None
        return content.grab()

    def prepare_figure(self, ratio: float) -> None:
        """Hide the controls, and make pixels `ratio` times as fine. With 0, be part of the window again."""

    def copy_table(self) -> None:
        QApplication.clipboard().setText(sheets.as_csv(self.sheet(), delimiter="\t"))
        self.notice.emit(f"Copied the {self.kind.title.lower()} table.")

    def copy_picture(self) -> None:
        QApplication.clipboard().setPixmap(self.picture())
        self.notice.emit(f"Copied the {self.kind.title.lower()} picture.")

    def table_action(self, text: str, make_sheet: Callable[[], Sheet]) -> QAction:
        """Return an action that asks for a file, and exports a table to it."""

        def write(target: Path) -> None:
            self.export_table(target, make_sheet())

        return make_action(self, text, partial(self._ask_and_save, f"{self.key}.csv", _TABLE_FILTER, write))

    def export_table(self, target: Path, sheet: Sheet | None = None) -> None:
        sheets.save(self.sheet() if sheet is None else sheet, target)

    def _make_title_bar(self) -> QFrame:
        more = tool_button(QAction(icon("more"), "Copy, export, float or hide", self))
        more.setMenu(self.menu)
        more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)

        bar = QFrame()
        bar.setProperty("role", "titlebar")
        bar.setMinimumHeight(TITLE_BAR_HEIGHT)
        layout = QHBoxLayout(bar)
        layout.setContentsMargins(9, 3, 3, 3)
        layout.setSpacing(6)
        layout.addWidget(plain_label(self.kind.title, "title"))
        layout.addLayout(self.tools, 1)
        layout.addWidget(more)
        return bar

    def _make_menu(self) -> QMenu:
        menu = QMenu(self)
        if self.has_table:
            menu.addAction("Copy table", self.copy_table)
            menu.addAction(self.table_action("Export table…", self.sheet))
        menu.addAction("Copy picture", self.copy_picture)
        menu.addAction("Export a figure (SVG, PDF, PNG)…", self.figure_wanted.emit)
        menu.addSeparator()
        menu.addAction("Maximise or restore", self.maximising_wanted.emit)
        menu.addAction("Float or dock", lambda: self.setFloating(not self.isFloating()))
        menu.addAction("Hide", self.close)

        # Ctrl+C copies the table, or the picture of a pane that has none.
        copy = menu.actions()[0]
        copy.setShortcut(QKeySequence.StandardKey.Copy)
        copy.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self.addAction(copy)
        return menu

    def _ask_and_save(self, name: str, name_filter: str, write: Callable[[Path], None]) -> None:
        try:
            if target := ask_where_to_save(self, name, name_filter):
                write(target)
                self.notice.emit(f"Saved {target}")
        except TracetuneError as error:
            self.failed.emit(str(error))


def ask_where_to_save(
    parent: QWidget,
    name: str,
    name_filter: str,
    inputs: Iterable[Path] = (),
    files_of: Callable[[Path], list[Path]] = lambda target: [target],
) -> Path | None:
    """Ask for a file, proposing `name`. A name that is typed without an ending gets that of the chosen filter.

    `files_of` gives all that would be written under the chosen name. The user has agreed to replace each of them.
    """
    dialog = QFileDialog(parent, "Export", name, name_filter)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix)

    def follow_filter(chosen_filter: str) -> None:
        ending = chosen_filter.rpartition(".")[2].rstrip(")")  # "JSON (*.json)" gives "json"
        dialog.setDefaultSuffix(ending)

    dialog.filterSelected.connect(follow_filter)
    target = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return target if target and _may_replace(parent, files_of(target), inputs) else None


def _may_replace(parent: QWidget, targets: list[Path], inputs: Iterable[Path]) -> bool:
    try:
        require_replaceable(targets, inputs)
    except WouldOverwrite as refusal:
        buttons = QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.Cancel
        question = f"{refusal.path} {refusal.objection}.\n\nReplace it all the same? What it holds will be lost."
        box = QMessageBox(QMessageBox.Icon.Warning, "Replace a file", question, buttons, parent)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(QMessageBox.StandardButton.Cancel)
        return box.exec() == QMessageBox.StandardButton.Yes
    return True


def save_picture(picture: QPixmap, target: Path) -> None:
    with writing_output(target) as unfinished:
        unfinished.write_bytes(encoded_picture(picture.toImage(), target.suffix))


def encoded_picture(image: QImage, ending: str) -> bytes:
    picture_format = "JPEG" if ending.lower() in (".jpg", ".jpeg") else "PNG"
    image.setText("Software", "tracetune")  # by which a later call knows it as ours
    encoded = QBuffer()
    if not QImageWriter(encoded, picture_format.encode()).write(image):
        raise TracetuneError(f"the picture could not be encoded as {picture_format}")
    return bytes(encoded.data().data())


def tool_button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setIconSize(QSize(16, 16))
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return button


def menu_button(text: str, menu: QMenu | None = None) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    if menu:
        button.setMenu(menu)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button


def search_field(parent: QWidget, hint: str) -> QLineEdit:
    """Return a field for a title bar, which takes what room there is."""
    field = QLineEdit()
    field.setPlaceholderText(hint)
    field.setClearButtonEnabled(True)
    field.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    field.setMinimumWidth(60)
    field.setMaximumWidth(170)
    field.setFixedHeight(parent.fontMetrics().height() + 7)
    return field


def link_button(text: str, slot: Callable[[], object]) -> QPushButton:
    button = QPushButton(text)
    button.setProperty("role", "link")
    button.setCursor(Qt.CursorShape.PointingHandCursor)
    button.clicked.connect(lambda: slot())
    return button


def make_action(parent: QWidget, text: str, slot: Callable[[], object], keys: str = "", icon_name: str = "") -> QAction:
    """Return an action that calls `slot` without arguments. `keys` are its shortcuts, separated by spaces."""
    action = QAction(text, parent)
    if icon_name:
        action.setIcon(icon(icon_name))
        action.setIconVisibleInMenu(False)
    if shortcuts := keys.split():
        action.setShortcuts([QKeySequence(shortcut) for shortcut in shortcuts])
        action.setToolTip(f"{action.toolTip()} ({shortcuts[0]})")
    action.triggered.connect(lambda: slot())
    return action
