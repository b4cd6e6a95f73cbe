"""Fills the menu bar and the toolbar, and adds the Help menu."""

from collections.abc import Iterable

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QMainWindow, QMessageBox, QToolBar

from tracetune.app.gui.file_menu import FileMenu
from tracetune.app.gui.keys import keys_dialog
from tracetune.app.gui.palette import Palette
from tracetune.app.gui.selection_menu import SelectionMenu
from tracetune.app.gui.view_menu import ViewMenu
from tracetune.basics.version import __version__
from tracetune.views.widgets.filter_bar import FilterBar
from tracetune.views.widgets.pane import Pane, make_action, tool_button


class Menus:
    def __init__(
        self,
        parent: QMainWindow,
        file: FileMenu,
        selection: SelectionMenu,
        view: ViewMenu,
        panes: Iterable[Pane],
        filters: FilterBar,
    ) -> None:
        self._parent = parent
        self.file = file
        self.selection = selection
        self.view = view
        self.filters = filters
        self._pane_commands = {pane.kind.title: pane.commands for pane in panes if pane.commands}
        self._keys = make_action(parent, "&Keys and mouse", self._show_keys, "? F1", "keys")
        self.palette = make_action(parent, "Find a &command…", lambda: Palette(parent).open(), "Ctrl+K Ctrl+Shift+P")
        self.tune_button = tool_button(file.tune)
        self._fill_menu_bar()
        parent.addToolBar(self._make_toolbar())

    def _fill_menu_bar(self) -> None:
        bar = self._parent.menuBar()
        bar.addMenu(self.file)
        bar.addMenu(self.selection)
        for title, commands in self._pane_commands.items():
            bar.addMenu(f"&{title}").addActions(commands)
        bar.addMenu(self.view)
        bar.addMenu("&Help").addActions(
            [self.palette, self._keys, make_action(self._parent, "&About", self._show_about)]
        )

    def _make_toolbar(self) -> QToolBar:
        toolbar = QToolBar("Toolbar")
        toolbar.setObjectName("Toolbar")
        toolbar.setMovable(False)
        toolbar.setIconSize(QSize(16, 16))
        toolbar.toggleViewAction().setVisible(False)
        for action in (self.file.open, self.selection.back, self.selection.forward):
            toolbar.addWidget(tool_button(action))
        toolbar.addSeparator()
        for widget in (self.filters, *self.view.toolbar_buttons, self.tune_button):
            toolbar.addWidget(widget)
        toolbar.addSeparator()
        for action in (self.view.dark, self._keys):
            toolbar.addWidget(tool_button(action))
        return toolbar

    def _show_keys(self) -> None:
        window_actions = [
            *self.file.actions(),
            *self.selection.actions(),
            *self.view.actions(),
            self.palette,
            self._keys,
        ]
        dialog = keys_dialog(self._parent, {"Window": window_actions, **self._pane_commands})
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.open()

    def _show_about(self) -> None:
        text = f"<b>tracetune {__version__}</b><p>Profiles and a linked timeline for traces of parallel programs."
        QMessageBox.about(self._parent, "About tracetune", text)
