"""The menu with which the user names a region's calls by one of their arguments."""

from functools import partial

from PySide6.QtWidgets import QMenu

from tracetune.analyses.aggregate.arguments import arguments_of_region
from tracetune.analyses.selection.selection import Calls
from tracetune.readers.formats import can_name_by_arguments
from tracetune.traces.trace import Trace
from tracetune.views.state.requests import WindowRequests
from tracetune.views.style.text import button_text

_MOST_ARGUMENTS = 30


def fill_naming_menu(menu: QMenu, trace: Trace | None, calls: Calls | None, requests: WindowRequests) -> None:
    menu.clear()
    if trace and calls and calls.names and trace.source != trace.store and can_name_by_arguments(trace.header.format):
        region = calls.names[-1]
        for argument in arguments_of_region(trace, region)[:_MOST_ARGUMENTS]:
            name_by = partial(requests.reading_wanted.emit, "name_by", f"{region}:{argument}")
            menu.addAction(button_text(f"Their argument “{argument}”"), name_by)
    menu.menuAction().setEnabled(not menu.isEmpty())
