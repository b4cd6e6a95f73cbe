"""A view and its parts. The fields are the keys of the file; docs/views.md describes them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

PaneKey = Literal[
    "efficiency", "metrics", "calls", "system", "scaling", "histogram", "scatter", "messages", "activity", "series",
    "source", "comparison", "timelines", "timeline",
]  # fmt: skip
PROFILE_PANES: tuple[PaneKey, ...] = ("efficiency", "metrics", "calls", "system", "timeline")


def between(low: int, high: int, default: int) -> int:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class SelectionOptions:
    metric: str = "time"
    callpath: tuple[str, ...] | None = None
    rooted: bool = True
    inclusive: bool = False
    window: str = ""
    locations: str = ""
    focus: str = ""
    zoom: str = ""


@dataclass(frozen=True)
class CallOptions:
    mode: Literal["top-down", "bottom-up", "flat"] = "top-down"


@dataclass(frozen=True)
class TimelineOptions:
    colour: Literal["regions", "waits", "metric"] = "regions"
    messages: bool = True
    critical_path: bool = False
    stacks: bool = False
    sort: bool = False


@dataclass(frozen=True)
class ScalingOptions:
    kind: Literal["auto", "strong", "weak"] = "auto"
    whole_runs: bool = False


@dataclass(frozen=True)
class HistogramOptions:
    value: str = "duration"
    colour: str = ""
    bins: int = between(2, 1000, 48)
    scale: Literal["auto", "linear", "log"] = "auto"
    all_runs: bool = False


@dataclass(frozen=True)
class ScatterOptions:
    x: str = "duration"
    y: str = ""


@dataclass(frozen=True)
class MessageOptions:
    value: Literal["bytes", "messages", "waiting"] = "bytes"


@dataclass(frozen=True)
class ActivityOptions:
    value: str = ""
    steps: int = between(1, 100_000, 400)


@dataclass(frozen=True)
class SeriesOptions:
    value: str = "time"


@dataclass(frozen=True)
class ComparisonOptions:
    baseline: str = ""
    per_thread: bool = False
    align_at: str = ""
    only: tuple[str, ...] = ()  # of the open runs, while one of these is shown


@dataclass(frozen=True)
class View:
    title: str = ""
    about: str = ""
    panes: tuple[PaneKey, ...] = PROFILE_PANES
    runs: tuple[str, ...] = ()
    shown_run: int = between(0, 100_000, 0)
    align_clocks: bool = False
    formulas: dict[str, str] = field(default_factory=dict)
    colours: dict[str, str] = field(default_factory=dict)
    source_paths: dict[str, str] = field(default_factory=dict)
    selection: SelectionOptions = SelectionOptions()
    calls: CallOptions = CallOptions()
    timeline: TimelineOptions = TimelineOptions()
    scaling: ScalingOptions = ScalingOptions()
    histogram: HistogramOptions = HistogramOptions()
    scatter: ScatterOptions = ScatterOptions()
    messages: MessageOptions = MessageOptions()
    activity: ActivityOptions = ActivityOptions()
    series: SeriesOptions = SeriesOptions()
    comparison: ComparisonOptions = ComparisonOptions()


def with_formulas(view: View, formulas: dict[str, str]) -> View:
    """An option that names a formula which is no longer there gets its default."""
    gone, changes = view.formulas.keys() - formulas.keys(), dict[str, Any]()
    for pane in ("selection", "histogram", "scatter", "activity", "series"):
        options = getattr(view, pane)
        stale = [key for key in ("metric", "value", "colour", "x", "y") if getattr(options, key, None) in gone]
        changes[pane] = replace(options, **{key: getattr(type(options)(), key) for key in stale})
    return replace(view, formulas=formulas, **changes)
