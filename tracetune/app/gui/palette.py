"""The command palette: type a few letters of any command of the menus, and press Enter."""

import re
from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QMainWindow, QMenu, QVBoxLayout


class Palette(QDialog):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self.setWindowTitle("Commands")
        self.resize(560, 380)
        menus = {menu.menuAction(): menu for menu in window.findChildren(QMenu)}
        self._commands = dict(_commands_in(window.menuBar().actions(), "", menus))
        self.field = QLineEdit()
        self.field.setPlaceholderText("Type a few letters of a command")
        self.list = QListWidget()
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = QVBoxLayout(self)
        layout.addWidget(self.field)
        layout.addWidget(self.list)
        self.field.textChanged.connect(self._list_matches)
        self.field.returnPressed.connect(self._run_chosen)
        self.list.itemClicked.connect(self._run_chosen)
        self.finished.connect(self.deleteLater)
        self._list_matches("")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        steps = {Qt.Key.Key_Up.value: -1, Qt.Key.Key_Down.value: 1}
        if event.key() in steps and self.list.count():
            self.list.setCurrentRow((self.list.currentRow() + steps[event.key()]) % self.list.count())
        else:
            super().keyPressEvent(event)

    def _list_matches(self, text: str) -> None:
        self.list.clear()
        words = text.casefold().split()
        self.list.addItems([name for name in self._commands if all(word in name.casefold() for word in words)])
        self.list.setCurrentRow(0)

    def _run_chosen(self) -> None:
        if item := self.list.currentItem():
            self.accept()
            self._commands[item.text()].trigger()


def _commands_in(actions: list[QAction], prefix: str, menus: dict[QAction, QMenu]) -> Iterator[tuple[str, QAction]]:
    for action in actions:
        name = prefix + re.sub("&(.)", r"\1", action.text())
        if not action.isEnabled() or not action.isVisible() or action.isSeparator():
            continue
        if menu := menus.get(action):
            menu.aboutToShow.emit()  # some fill themselves only then
            submenus = {submenu.menuAction(): submenu for submenu in menu.findChildren(QMenu)}
            yield from _commands_in(menu.actions(), f"{name} › ", menus | submenus)
        else:
            keys = action.shortcut().toString()
            yield (f"{name}    {keys}" if keys else name), action
