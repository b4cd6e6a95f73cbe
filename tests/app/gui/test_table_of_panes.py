"""Each row of the table of panes reaches the menu, the layout and view files."""

import pytest

from tests.support import driving
from tracetune.saved_views.files import load_view
from tracetune.saved_views.pane_kind import Area
from tracetune.saved_views.panes import PANES
from tracetune.views.state.workspace import Workspace


def test_each_pane_opens_from_the_menu_and_is_saved_in_a_view(window, jacobi, tmp_path):
    driving.show(window, jacobi[2], jacobi[4])
    actions = {action.text(): action for action in window.menus.view.panes.actions()}
    for key, kind in PANES.items():
        pane = window.panes[key]
        pane.hide()
        actions[kind.title].trigger()
        window.settle()
        assert pane.isVisible(), key
        assert not pane.isFloating(), key
        if pane.has_table:
            assert pane.sheet().columns, key
        window.menus.view.save(tmp_path / "v.toml", with_runs=False)
        is_saved = key in load_view(tmp_path / "v.toml").panes
        assert is_saved == (kind.area is not Area.SIDE), key


def test_a_widget_cannot_ask_for_the_whole_workspace(window):
    class Greedy:
        def __init__(self, workspace: Workspace):
            self.workspace = workspace

    with pytest.raises(TypeError, match="Greedy asks for workspace"):
        window.workspace.create(Greedy)
