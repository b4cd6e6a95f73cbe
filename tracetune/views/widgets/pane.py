"""What all panes share: a title bar with room for tools, and a menu that copies and exports."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence, QPixmap
from PySide6.QtWidgets import (
    QApplication,
    QDockWidget,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QMenu,
    QPushButton,
    QToolButton,
    QWidget,
)

from tracetune.basics.errors import FileError, TracetuneError
from tracetune.basics.folders import replacing
from tracetune.basics.sheet import Sheet
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.icons import icon
from tracetune.views.style.text import plain_label
from tracetune.writers import sheets

TITLE_BAR_HEIGHT = 29


class Pane(QDockWidget):
    failed = Signal(str)
    has_table = True

    def __init__(self, title: str, workspace: Workspace) -> None:
        super().__init__(title)
        self.setObjectName(title)
        self.key = title.lower().replace(" ", "_")
        self.workspace = workspace
        bar = QFrame()
        bar.setProperty("role", "titlebar")
        bar.setMinimumHeight(TITLE_BAR_HEIGHT)
        layout = QHBoxLayout(bar)
        layout.setContentsMargins(9, 3, 3, 3)
        layout.setSpacing(6)
        layout.addWidget(plain_label(title, "title"))
        self.tools = QHBoxLayout()
        self.tools.setSpacing(2)
        layout.addLayout(self.tools, 1)
        self.menu = self._build_menu()
        more = tool_button(QAction(icon("more"), "Copy, export, float or hide", self))
        more.setMenu(self.menu)
        more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        layout.addWidget(more)
        self.setTitleBarWidget(bar)

    def set_content(self, content: QWidget) -> None:
        self.setWidget(content)
        content.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        content.customContextMenuRequested.connect(lambda _: self.menu.popup(self.cursor().pos()))

    def sheet(self) -> Sheet:
        """The table as it is shown, with unrounded numbers."""
        raise NotImplementedError

    def picture(self) -> QPixmap:
        content = self.widget()
        assert content is not None
        return content.grab()

    def copy_table(self) -> None:
        QApplication.clipboard().setText(sheets.as_csv(self.sheet(), delimiter="\t"))
        self.workspace.notice.emit(f"Copied the {self.windowTitle().lower()} table.")

    def copy_picture(self) -> None:
        QApplication.clipboard().setPixmap(self.picture())
        self.workspace.notice.emit(f"Copied the {self.windowTitle().lower()} picture.")

    def table_action(self, text: str, sheet: Callable[[], Sheet]) -> QAction:
        def ask() -> None:
            self._ask(
                f"{self.key}.csv", "CSV (*.csv);;JSON (*.json)", lambda target: self.export_table(target, sheet())
            )

        return make_action(self, text, ask)

    def export_table(self, target: Path, sheet: Sheet | None = None) -> None:
        sheets.save(self.sheet() if sheet is None else sheet, target)

    def _build_menu(self) -> QMenu:
        menu = QMenu(self)
        if self.has_table:
            menu.addAction("Copy table", self.copy_table)
            menu.addAction(self.table_action("Export table…", self.sheet))
        menu.addAction("Copy picture", self.copy_picture)
        menu.addAction(
            "Export picture…",
            lambda: self._ask(f"{self.key}.png", PICTURE_FILTER, lambda target: save_picture(self.picture(), target)),
        )
        copy = menu.actions()[0]
        copy.setShortcut(QKeySequence.StandardKey.Copy)
        copy.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self.addAction(copy)
        menu.addSeparator()
        menu.addAction("Float or dock", lambda: self.setFloating(not self.isFloating()))
        menu.addAction("Hide", self.close)
        return menu

    def _ask(self, name: str, kinds: str, write: Callable[[Path], None]) -> None:
        try:
            if target := ask_where_to_save(self, name, kinds):
                write(target)
                self.workspace.notice.emit(f"Saved {target}")
        except TracetuneError as error:
            self.failed.emit(str(error))


PICTURE_FILTER = "PNG picture (*.png)"


def ask_where_to_save(parent: QWidget, name: str, kinds: str) -> Path | None:
    """`kinds` is a Qt name filter; a name typed without an ending gets that of the chosen kind."""
    dialog = QFileDialog(parent, "Export", name, kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix)
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.rpartition(".")[2].rstrip(")")))
    target = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return target


def save_picture(picture: QPixmap, target: Path) -> None:
    with replacing(target) as partial:
        if not picture.save(str(partial), "JPEG" if target.suffix.lower() in (".jpg", ".jpeg") else "PNG"):
            raise FileError(target, "the picture could not be written")


def tool_button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setIconSize(QSize(16, 16))
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return button


def link_button(text: str, slot: Callable[[], object]) -> QPushButton:
    button = QPushButton(text)
    button.setProperty("role", "link")
    button.setCursor(Qt.CursorShape.PointingHandCursor)
    button.clicked.connect(lambda: slot())
    return button


def make_action(parent: QWidget, text: str, slot: Callable[[], object], keys: str = "", icon_name: str = "") -> QAction:
    """`keys` are shortcuts, separated by spaces. They work in floating panes too."""
    action = QAction(text, parent)
    if icon_name:
        action.setIcon(icon(icon_name))
        action.setIconVisibleInMenu(False)
    if keys:
        action.setShortcuts([QKeySequence(key) for key in keys.split()])
        action.setToolTip(f"{action.toolTip()} ({keys.split()[0]})")
    action.triggered.connect(lambda: slot())
    return action
