"""What a pane can ask of the window, without knowing the window."""

from PySide6.QtCore import QObject, Signal


class WindowRequests(QObject):
    pane_wanted = Signal(str)  # show the pane with this key beside the others
    only_panes_wanted = Signal(object)  # show the panes with these keys, and hide the others
    profile_wanted = Signal()  # show the trees and the timeline, because something is about to be selected in them
    code_wanted = Signal(str, int)  # show this file and line in the Code pane
    reading_wanted = Signal(str, str)  # read the shown run again, with this item added to that choice of `--columns`
    probes_wanted = Signal(object)  # record the shown run's command again, with probes in the functions of these names
    experiment_wanted = Signal(object)  # set up a tuning experiment for a call path's id, or for a Finding
