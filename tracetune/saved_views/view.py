"""A view: which panes are shown, with which options, formulas, colours and selection. See docs/views.md."""

from dataclasses import dataclass, field, fields, replace
from typing import Self, TypeVar

from tracetune.traces.trace import Trace

# The panes that the window starts with, and that a view shows if it names none.
PROFILE_PANES = ("efficiency", "metrics", "calls", "system", "timeline")


def number_option(default: int, *, least: int, most: int) -> int:
    """Declare a whole-number field. A file whose value lies outside the bounds is refused."""
    return field(default=default, metadata={"range": (least, most)})


def formula_option(default: str) -> str:
    """Declare a field that holds a formula, or the name of one of the view's formulas."""
    return field(default=default, metadata={"is_formula": True})


@dataclass(frozen=True)
class PaneOptions:
    """The base class of a pane's options. Each field is a key of that pane's table in the view file.

    Every field needs a default, which is what a file gets that was written before the field existed.
    """

    def formulas(self, trace: Trace) -> list[str]:
        """Return the formulas that the pane evaluates on this trace."""
        return [text for text in self._formula_fields().values() if text]

    def without_formulas(self, names: set[str]) -> Self:
        """Return a copy in which each option that names one of these formulas is back at its default."""
        defaults = type(self)()
        changes = {key: getattr(defaults, key) for key, text in self._formula_fields().items() if text in names}
        return replace(self, **changes)

    def _formula_fields(self) -> dict[str, str]:
        return {option.name: getattr(self, option.name) for option in fields(self) if "is_formula" in option.metadata}


Options = TypeVar("Options", bound=PaneOptions)


@dataclass(frozen=True)
class MarkOptions:
    """The marked call."""

    location: str
    callpath: tuple[str, ...]
    window: str
    instance: int = number_option(0, least=0, most=2**62)  # counts from 1, if it was reached as an instance
    instances: int = number_option(0, least=0, most=2**62)


@dataclass(frozen=True)
class Bookmark:
    window: str
    note: str = ""
    run: str = ""  # its name; without one, the bookmark is in every run


@dataclass(frozen=True)
class TreeOptions:
    """What the user has done to one of the trees."""

    unfolded: tuple[tuple[str, ...], ...] | None = None  # each row by the labels that lead to it
    sorted_by: int = number_option(0, least=-1000, most=1000)  # a column, counted from 1; negative for descending
    search: str = ""


@dataclass(frozen=True)
class SelectionOptions:
    """The selection and the zoom as text, in the notation of the command line. Empty text means "not set"."""

    metric: str = "time"
    callpath: tuple[str, ...] | None = None
    rooted: bool = True
    inclusive: bool = False
    window: str = ""
    locations: str = ""
    focus: str = ""
    zoom: str = ""
    line: str = ""
    loop: str = ""
    search: str = ""  # in place of a call path: a text that the names contain
    mark: MarkOptions | None = None


@dataclass(frozen=True)
class ViewHeader:
    """The keys of a view file that belong to no single pane."""

    title: str = ""
    about: str = ""
    panes: tuple[str, ...] = PROFILE_PANES
    runs: tuple[str, ...] = ()
    shown_run: int = number_option(0, least=0, most=100_000)  # counts from 1; with 0, the last run is shown
    align_clocks: bool = False
    formulas: dict[str, str] = field(default_factory=dict)
    colours: dict[str, str] = field(default_factory=dict)
    source_paths: dict[str, str] = field(default_factory=dict)
    selection: SelectionOptions = SelectionOptions()
    columns: dict[str, str] = field(default_factory=dict)  # how to read the runs, as `--columns` says it
    bookmarks: tuple[Bookmark, ...] = ()
    trees: dict[str, TreeOptions] = field(default_factory=dict)  # by pane
    sizes: dict[str, tuple[float, ...]] = field(default_factory=dict)  # each pane's share of the width and the height


@dataclass(frozen=True)
class View(ViewHeader):
    """A whole view. A pane's options are looked up by their class, as in `view.options(HistogramOptions).bins`."""

    # Options that are at their defaults are left out, so that views which show the same compare as equal.
    changed_options: dict[type[PaneOptions], PaneOptions] = field(default_factory=dict)

    def options(self, options_class: type[Options]) -> Options:
        options = self.changed_options.get(options_class)
        return options if isinstance(options, options_class) else options_class()

    def with_options(self, *pane_options: PaneOptions) -> "View":
        """Return a copy in which these options take the place of those of the same classes."""
        merged = self.changed_options | {type(options): options for options in pane_options}
        changed = {options_class: options for options_class, options in merged.items() if options != options_class()}
        return replace(self, changed_options=changed)

    def with_formulas(self, formulas: dict[str, str]) -> "View":
        """Return a copy with these formulas. An option that names a removed formula goes back to its default."""
        removed = self.formulas.keys() - formulas.keys()
        selection = self.selection
        if selection.metric in removed:
            selection = replace(selection, metric=SelectionOptions().metric)
        pane_options = [options.without_formulas(removed) for options in self.changed_options.values()]
        return replace(self, formulas=formulas, selection=selection).with_options(*pane_options)
