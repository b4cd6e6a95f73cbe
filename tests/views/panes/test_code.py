"""The Code pane, worked with the mouse."""

from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import tracetune
from tests.support import driving
from tests.support.sampled import SOURCE, sampled_trace
from tests.support.sketch import two_ranks
from tracetune.saved_views.files import load_view
from tracetune.saved_views.view import SelectionOptions


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "app.c").write_text(SOURCE)
    return sampled_trace(str(tmp_path / "app.c"))


def open_pane(window, trace):
    driving.choose_view(driving.show(window, trace), "Code")
    return window.panes["code"]


def click(window, listing, label, bracket=None):
    """On the text of the row with this label, or on the bracket in this column."""
    index = next(index for index, row in enumerate(listing.rows) if row.label == label)
    x = listing.columns.brackets + 5 if bracket is None else listing.bracket_x(bracket)
    QTest.mouseClick(listing.viewport(), driving.LEFT, pos=QPoint(x, listing.row_rect(index).center().y()))
    window.settle()


def marked(half):
    return [row.label for row in half.listing.rows if row.is_marked]


def times(half):
    return {row.label: row.time.with_inlined for row in half.listing.rows if row.time.with_inlined}


def is_lit(window, ticks, region, location=0):
    return driving.colour_at(window, ticks, location) == driving.colour_of(window, region)


def test_lines_and_instructions_have_their_times_and_follow_the_filter(window, trace):
    pane = open_pane(window, trace)
    assert times(pane.source) == {"2": 6, "3": 8, "6": 2, "7": 14}
    assert times(pane.machine) == {"1004": 6, "1008": 6, "100c": 2, "1018": 2}
    assert pane.loops.currentText() == "70.0%  app.c:2-3  scale"
    facts = ["14.0 s", "128-bit vectors", "stride 16 B", "about 64 iterations a run", "predicted 1.5 cycles (loads)"]
    assert pane.summary.text().split(" · ") == facts
    texts = [row.text.strip() for row in pane.source.listing.rows]
    assert texts[1:4] == ["for (int i = 0; i < N; i++)", "loop vectorized", "x[i] *= 2;"]

    driving.click(window, driving.point(window, None, location=1))
    assert times(pane.source) == {"2": 6, "7": 6}


def test_a_line_marks_its_instructions_and_lights_its_samples(window, trace):
    pane = open_pane(window, trace)
    click(window, pane.source.listing, "3")
    assert (marked(pane.source), marked(pane.machine)) == (["3"], ["1004", "100c"])
    assert is_lit(window, 3, "scale")
    assert not is_lit(window, 3, "scale", location=1)
    assert not is_lit(window, 13, "main")

    click(window, pane.machine.listing, "1008")
    assert (marked(pane.source), marked(pane.machine)) == (["2"], ["1008", "1010"])
    assert is_lit(window, 3, "scale", location=1)
    assert not is_lit(window, 3, "scale")

    QTest.keyClick(pane.machine.listing, Qt.Key.Key_Down)
    window.settle()
    assert marked(pane.source) == ["3"]
    driving.press(window, Qt.Key.Key_Escape)
    assert marked(pane.source) == []
    assert is_lit(window, 13, "main")


def test_a_bracket_chooses_its_loop_which_a_view_keeps(window, trace, tmp_path):
    pane = open_pane(window, trace)
    click(window, pane.source.listing, "3", bracket=0)
    assert (marked(pane.source), marked(pane.machine)) == (["2", "3"], ["1004", "1008", "100c", "1010"])
    assert not is_lit(window, 13, "main")

    click(window, pane.machine.listing, "1008", bracket=0)
    assert marked(pane.source) == ["6", "7", "8"]
    assert is_lit(window, 13, "main")
    assert not is_lit(window, 10, "pow")

    window.menus.view.save(tmp_path / "v.toml", with_runs=True)
    driving.press(window, Qt.Key.Key_Escape)
    view = load_view(tmp_path / "v.toml")
    window.opener.apply_view(replace(view, runs=(), shown_run=0))
    window.settle()
    assert marked(pane.source) == ["6", "7", "8"]
    tables = tracetune.extract(trace.store, view=view)
    assert tables["code"].time.tolist() == pane.sheet().columns["time"] == [6, 8, 2, 0, 0, 6, 6, 2, 0, 0, 2]
    assert tables["loops"].first_line.tolist() == [2, 6]


def test_it_follows_the_selected_calls(window, trace):
    pane = open_pane(window, trace)
    click(window, pane.source.listing, "3")
    driving.click(window, driving.point(window, 10))
    assert driving.state(window).selection.code is None
    assert pane.note.text().startswith("This code has no source lines")


def test_a_finding_leads_to_its_loop(window, trace):
    driving.show(window, trace)
    card = next(card for card in window.panes["findings"].cards if card.finding.file)
    QTest.mouseClick(card.place, driving.LEFT)
    window.settle()
    pane = window.panes["code"]
    assert pane.isVisible()
    assert str(card.finding.line) in marked(pane.source)


def test_without_the_source_there_are_line_numbers_until_it_is_located(window, tmp_path):
    pane = open_pane(window, sampled_trace())
    assert pane.source.note.text().startswith("Cannot find /gone/app.c")
    assert [row.label for row in pane.source.listing.rows if not row.remark] == ["2", "3", "5", "6", "7", "8"]
    assert pane.source.listing.is_in_sight(0)
    assert pane.source.listing.height() > 3 * pane.source.note.height()
    click(window, pane.source.listing, "3")
    assert marked(pane.machine) == ["1004", "100c"]

    (tmp_path / "app.c").write_text(SOURCE)
    pane.locate(tmp_path / "app.c")
    window.settle()
    assert pane.source.note.isHidden()
    assert pane.source.listing.rows[0].text == "static void scale(float *x) {"


def test_without_debug_information_the_machine_code_still_lights_its_samples(window):
    pane = open_pane(window, sampled_trace(has_lines=False))
    assert "build it with -g" in pane.source.note.text()
    click(window, pane.machine.listing, "100c", bracket=1)
    assert marked(pane.machine) == ["100c", "1010"]
    assert is_lit(window, 7, "scale")
    assert not is_lit(window, 3, "scale")


def test_a_trace_without_samples_says_so(window):
    pane = open_pane(window, two_ranks())
    assert "no samples" in pane.note.text()
    window.opener.apply_view(replace(load_view("code"), selection=SelectionOptions(loop="app.c:2")))
    window.settle()
    assert driving.state(window).selection.code is None
