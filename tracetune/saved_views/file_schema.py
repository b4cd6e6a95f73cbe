"""The keys of a view file, as a dataclass that `basics.toml_files` can read and write.

The class is put together from the table of panes, so a new pane's name and options are valid in a file at once.
"""

from dataclasses import field, fields, make_dataclass
from typing import Any, Literal

from tracetune.saved_views.pane_kind import Area
from tracetune.saved_views.panes import PANES
from tracetune.saved_views.view import PROFILE_PANES, PaneOptions, View, ViewHeader


def _options_by_table() -> dict[str, type[PaneOptions]]:
    """Return the class of each table of options, in the order of a saved file: the profile's panes come first."""
    kinds = sorted(PANES.values(), key=lambda kind: kind.key not in PROFILE_PANES)
    return {kind.key: kind.options for kind in kinds if kind.options}


_OPTIONS_BY_TABLE = _options_by_table()


def _make_file_class() -> type[ViewHeader]:
    """Return `ViewHeader` with only the known panes allowed in `panes`, and with a field for each pane's options."""
    pane_keys = tuple(key for key, kind in PANES.items() if kind.area is not Area.SIDE)
    pane_key: Any = Literal[pane_keys]
    file_fields: list[tuple[str, Any, Any]] = [("panes", tuple[pane_key, ...], field(default=PROFILE_PANES))]
    for key, options_class in _OPTIONS_BY_TABLE.items():
        file_fields.append((key, options_class, field(default=options_class())))
    return make_dataclass("ViewFile", file_fields, bases=(ViewHeader,), frozen=True)


ViewFile = _make_file_class()


def from_file_content(content: ViewHeader) -> View:
    """Return the view that an instance of `ViewFile` describes."""
    pane_options = [getattr(content, key) for key in _OPTIONS_BY_TABLE]
    return View(**_header_values(content)).with_options(*pane_options)


def to_file_content(view: View) -> ViewHeader:
    """Return the instance of `ViewFile` that describes a view."""
    values = _header_values(view)
    for key, options_class in _OPTIONS_BY_TABLE.items():
        values[key] = view.options(options_class)
    return ViewFile(**values)


def _header_values(header: ViewHeader) -> dict[str, Any]:
    return {key.name: getattr(header, key.name) for key in fields(ViewHeader)}
