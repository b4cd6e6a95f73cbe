"""Working the window as a user would, and reading what is on screen."""

from xml.etree import ElementTree

from PySide6.QtCore import QModelIndex, QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu

from tracetune.analyses.timeline.frames import INNERMOST
from tracetune.views.dialogs.figure_dialog import FigureDialog
from tracetune.views.state.run import Run
from tracetune.views.timeline.labels import label_of
from tracetune.views.timeline.lanes import HEADING
from tracetune.views.widgets.text_question import TextQuestion

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier
_ON_THE_LABELS = 40  # an x in the timeline


def show(window, *traces):
    for trace in traces:
        window.opener.add_run(Run(trace))
    window.settle()
    return window


def choose_view(window, title):
    next(action for action in window.menus.view.views.actions() if action.text() == title).trigger()
    window.settle()


def state(window):
    return window.workspace.history.state


def colour_of(window, region):
    return window.workspace.current_view.colours.of(region)


def rows(pane, parent=None, depth=0):
    """The tree as it is unfolded, as (indented name, first value, index)."""
    model = pane.model
    parent = parent or QModelIndex()
    for row in range(model.rowCount(parent)):
        index = model.index(row, 0, parent)
        yield "  " * depth + index.data(), index.siblingAtColumn(1).data(), index
        if pane.view.isExpanded(index):
            yield from rows(pane, index, depth + 1)


def lines(pane):
    return [f"{name} {value}" for name, value, _ in rows(pane)]


def index_of(pane, name):
    return next(index for label, _, index in rows(pane) if label.strip() == name)


def value_of(pane, name):
    return index_of(pane, name).siblingAtColumn(1).data()


def selected(pane):
    return next((index.data() for index in pane.view.selectedIndexes()), None)


def click_row(window, pane, name):
    index = index_of(pane, name)
    pane.view.scrollTo(index)
    QTest.mouseClick(pane.view.viewport(), LEFT, pos=pane.view.visualRect(index).center())
    window.settle()


def press(window, key, modifiers=PLAIN):
    QTest.keyClick(window.timeline.canvas, key, modifiers)
    window.settle()


def point(window, ticks, location=0, depth=0):
    """A point on a location's row in the timeline. If `ticks` is None, it lies on the row's label."""
    geometry = window.timeline.canvas.layout_now()
    top, height = geometry.lanes.box_span(int(geometry.lanes.first_of(location)) + depth)
    return QPoint(_ON_THE_LABELS if ticks is None else int(geometry.x_of(ticks)), geometry.y_of(top) + height // 2)


def click(window, where, modifiers=PLAIN):
    QTest.mouseClick(window.timeline.canvas.viewport(), LEFT, modifiers, where)
    window.settle()


def drag(window, start, end, modifiers=PLAIN, button=LEFT, widget=None):
    widget = widget or window.timeline.canvas.viewport()
    QTest.mousePress(widget, button, modifiers, start)
    QTest.mouseMove(widget, end)
    QTest.mouseRelease(widget, button, modifiers, end)
    window.settle()


def turn_wheel(window, where, notches):
    viewport = window.timeline.canvas.viewport()
    position = QPointF(where)
    turn = QPoint(0, 120 * notches)
    event = QWheelEvent(
        position,
        viewport.mapToGlobal(position),
        QPoint(),
        turn,
        Qt.MouseButton.NoButton,
        PLAIN,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(viewport, event)
    window.settle()


def colour_at(window, ticks, location=0, depth=0):
    """As 0xRRGGBB, near the top of the box, where no name is written."""
    geometry = window.timeline.canvas.layout_now()
    where = point(window, ticks, location, depth)
    top, _ = geometry.lanes.box_span(int(geometry.lanes.first_of(location)) + depth)
    picture = window.timeline.canvas.viewport().grab().toImage()
    y = geometry.y_of(top) if depth else geometry.y_of(top) + 2
    return QColor(picture.pixel(where.x(), y)).rgb() & 0xFFFFFF


def zoom(window):
    shown = state(window).zoom
    return shown.start, shown.end


def entry(menu, *texts):
    """The action that these texts lead to, through submenus. A text may be just the start of an entry's."""
    menu.aboutToShow.emit()
    found = next(action for action in menu.actions() if action.text().replace("&", "").startswith(texts[0]))
    if len(texts) == 1:
        return found
    submenus = [widget for widget in QApplication.allWidgets() if isinstance(widget, QMenu)]
    return entry(next(each for each in submenus if each.menuAction() is found), *texts[1:])


def choose(window, menu, *texts):
    action = entry(menu, *texts)
    assert action.isEnabled()
    action.trigger()
    window.settle()


def choose_at(window, where, *texts):
    """From the menu of what is at this point of the timeline."""
    choose(window, window.timeline.menus.at(QPointF(where)), *texts)


def answer(window, text):
    """Types into the question that is open, and returns its objection, if it has one."""
    question = next(each for each in window.findChildren(TextQuestion) if each.isVisible())
    if isinstance(question.field, QLineEdit):
        question.field.setText(text)
    else:
        question.field.setPlainText(text)
    question.accept()
    objection = question.problem.text() if question.isVisible() else ""
    window.settle()
    return objection


def row_labels(window):
    """Those of the timeline's headings and rows, from top to bottom."""
    lanes = window.timeline.canvas.layout_now().lanes
    trace = state(window).run.trace
    return [label_of(trace, lanes, lane) for lane, depth in enumerate(lanes.depth) if depth in (INNERMOST, HEADING)]


def slide(window, pane, target, monkeypatch, title=""):
    """Exports the pane as an SVG figure through its menu, and returns the texts in that."""
    monkeypatch.setattr("tracetune.app.gui.window.ask_where_to_save", lambda *_: target)
    choose(window, pane.menu, "Export a figure")
    dialog = next(each for each in window.findChildren(FigureDialog) if each.isVisible())
    dialog.title.setText(title)
    dialog.accept()
    return texts_in_svg(target)


def texts_in_svg(file):
    return [element.text for element in ElementTree.parse(file).findall(".//{*}text")]
