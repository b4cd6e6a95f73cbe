"""The texts of the Details pane and of hover cards: a run, a call, a message or a wait, in words and a few numbers."""

from dataclasses import dataclass, field

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.health import caveats, health_of
from tracetune.analyses.selection.selection import Calls, Selection, Window
from tracetune.analyses.sheets import reports
from tracetune.analyses.trees.call_trees import source_of
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import Array
from tracetune.basics.names import shortened
from tracetune.basics.units import Unit, counted, show, show_moment
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

# The metrics that describe the selected calls.
_ALWAYS_SHOWN = ("time", "inclusive_time", "visits", "mean_duration", "max_duration", "balance")
_SHOWN_IF_NOT_ZERO = (
    "bytes_sent",
    "bytes_received",
    "mean_message_size",
    "collective_bytes",
    "io_bytes",
    "ipc",
    "l1_miss_ratio",
    "l2_miss_ratio",
    "l3_miss_ratio",
    "branch_miss_ratio",
)
_NEVER_INCLUSIVE = ("time", "visits")

# The columns of `info` that describe a run, and their labels.
_RUN_FACTS = {
    "duration_s": "Duration",
    "events": "Events",
    "processes": "Processes",
    "threads": "Threads",
    "accelerator_streams": "Streams",
    "regions": "Regions",
    "messages_sent": "Messages",
    "bytes_sent": "Bytes sent",
}

# A call path that is too long to show keeps this many of its outermost and innermost names.
_OUTER_NAMES = 2
_INNER_NAMES = 9
_MOST_MARKERS = 100


@dataclass(frozen=True)
class Section:
    title: str
    notes: list[str] = field(default_factory=list)  # paragraphs
    facts: list[tuple[str, str]] = field(default_factory=list)  # a table of labels and values
    is_warning: bool = False


def calls_name(trace: Trace, calls: Calls) -> str:
    """The name of the innermost region of the selected calls."""
    if calls.is_search:
        return f"Names with “{calls.names[0]}”"
    return trace.short_name(calls.names[-1]) if calls.names else trace.path_name(ROOT)


def path_text(names: tuple[str, ...]) -> str:
    """A call path on one line, such as `main › solve › MPI_Wait`. The middle of a long one is left out."""
    hidden_count = len(names) - _OUTER_NAMES - _INNER_NAMES
    if hidden_count > 1:
        names = (*names[:_OUTER_NAMES], f"({hidden_count:,} more)", *names[-_INNER_NAMES:])
    return " › ".join(map(shortened, names))


def locations_text(trace: Trace, locations: frozenset[int]) -> str:
    if len(locations) == 1:
        return trace.location_name(min(locations))
    return f"{len(locations):,} of {counted(len(trace.locations), 'location')}"


def call_facts(trace: Trace, location: int, call: Window) -> list[tuple[str, str]]:
    """Where and when one call ran. Its start gets enough digits to resolve a hundredth of its duration."""
    resolution = trace.seconds(max(call.length / 100, 1))
    return [
        ("Location", trace.location_name(location)),
        ("Start", show_moment(trace.seconds(call.start), resolution)),
        ("Duration", show(trace.seconds(call.length), Unit.SECONDS)),
    ]


def message_section(trace: Trace, send: int) -> Section:
    sends, receives = trace.sends, trace.receives
    receive = sends.receive[send]
    facts = [
        ("From", trace.location_name(sends.location[send])),
        ("To", trace.location_name(receives.location[receive])),
        ("Size", show(float(sends.bytes[send]), Unit.BYTES)),
        ("Tag", str(sends.tag[send])),
        ("Until received", show(trace.seconds(receives.time[receive] - sends.time[send]), Unit.SECONDS)),
    ]
    notes = []
    communicator = sends.communicator[send]
    if communicator >= 0 and trace.communicators.name[communicator]:
        notes.append(trace.communicators.name[communicator])
    return Section("Message", notes, facts)


def wait_section(trace: Trace, wait: int) -> Section:
    waits = waits_of(trace)
    facts = [
        ("Waits", show(trace.seconds(waits.end[wait] - waits.start[wait]), Unit.SECONDS)),
        ("For", trace.location_name(waits.cause[wait])),
    ]
    return Section(Pattern(waits.pattern[wait]).label, facts=facts)


def health_sections(trace: Trace) -> list[Section]:
    checks = health_of(trace)
    notes = [f"{check.text}." for check in checks if check.text]
    weakens_numbers = any(check.weakens for check in checks)
    if weakens_numbers:
        notes.append("The numbers that this weakens are marked ≈.")
    if not notes:
        notes.append("No fault was found.")
    return [Section("Trace health", notes, is_warning=weakens_numbers)]


def selection_sections(profile: Profile, selection: Selection) -> list[Section]:
    """Describes the selected calls, if any, and the selected metric, unless that is plain time."""
    metric = find_metric(profile.trace, selection.metric)
    sections = []
    if selection.calls:
        sections.append(_calls_section(profile, selection.calls))
    if metric.key != "time":
        sections.append(_metric_section(profile.trace, metric))
    return sections


def about_lines(trace: Trace) -> list[str]:
    """How the run was made, as far as the trace says."""
    return [f"{label}: {text}" for label, text in trace.header.about.items()]


def run_sections(trace: Trace) -> list[Section]:
    """Describes a whole run: its markers, its size and origin, and the warnings from reading it."""
    info = reports.info(trace)
    sections = []
    markers = info.columns["markers"][0]
    if markers:
        sections.append(Section("Markers", markers[:_MOST_MARKERS]))

    origin = trace.header.format
    if trace.header.producer:
        origin += f" from {trace.header.producer}"
    facts = []
    for key, label in _RUN_FACTS.items():
        value = info.columns[key][0]
        if value:
            facts.append((label, info.shown_as[key](value)))
    sections.append(Section(trace.name, [origin, *about_lines(trace)], facts))

    if trace.header.records_left:
        sections.append(Section("Records that were not used", reports.counted_kinds(trace.header.records_left)))
    if trace.header.warnings:
        sections.append(Section("Warnings", list(trace.header.warnings), is_warning=True))
    return sections


def _metric_section(trace: Trace, metric: Metric) -> Section:
    if metric.unavailable:
        return Section(metric.label, [f"Absent: {metric.unavailable}.", metric.about])
    doubts = [f"May be off: {caveat}." for caveat in caveats(trace, metric.key)]
    return Section(metric.label, [metric.about, *doubts])


def _calls_section(profile: Profile, calls: Calls) -> Section:
    trace = profile.trace
    title = calls_name(trace, calls)
    paths = calls.paths(trace)
    if len(paths) == 0:
        return Section(title, ["Does not occur in this run."])

    first_path = int(paths[0])
    callers = trace.path_names(first_path)[:-1]
    where = path_text(callers) if len(paths) == 1 else counted(len(paths), "call path")
    notes = [calls.names[-1]] if calls.names and not calls.is_search and calls.names[-1] != title else []
    if where:
        notes.append(f"in {where}")
    if source := source_of(trace, first_path):
        notes.append(source)
    return Section(title, notes, _calls_facts(profile, paths, inclusive=calls.inclusive))


def _calls_facts(profile: Profile, paths: Array, *, inclusive: bool) -> list[tuple[str, str]]:
    metrics = metrics_of(profile.trace)
    group = groups.one_group(profile.trace, paths)
    facts = []
    for key in (*_ALWAYS_SHOWN, *_SHOWN_IF_NOT_ZERO):
        metric = metrics[key]
        if not metric.relevant or metric.unavailable:
            continue
        value = profile.values(metric, group, inclusive=inclusive and key not in _NEVER_INCLUSIVE)[0]
        if key in _ALWAYS_SHOWN or np.nan_to_num(value):
            label = "Own time" if key == "time" else metric.label
            facts.append((label, metric.show(value)))
    return facts
