"""A run and a selection, in words and a few numbers."""

from dataclasses import dataclass, field

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.health import caveats, health_of
from tracetune.analyses.selection.selection import Calls, Selection, Window
from tracetune.analyses.sheets import reports
from tracetune.analyses.trees.call_trees import source_of
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.units import Unit, counted, show, show_moment
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

_ALWAYS = ("time", "inclusive_time", "visits", "mean_duration", "max_duration", "balance")
_IF_NOT_ZERO = (
    *("bytes_sent", "bytes_received", "mean_message_size", "collective_bytes", "io_bytes"),
    *("ipc", "l1_miss_ratio", "l2_miss_ratio", "l3_miss_ratio", "branch_miss_ratio"),
)
_LONGEST_SHOWN_PATH = 12
_MOST_MARKERS = 100


@dataclass(frozen=True)
class Section:
    title: str
    notes: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    is_warning: bool = False


def calls_name(trace: Trace, calls: Calls) -> str:
    return calls.names[-1] if calls.names else trace.path_name(ROOT)


def path_text(names: tuple[str, ...]) -> str:
    if len(names) > _LONGEST_SHOWN_PATH:
        names = (*names[:2], f"({len(names) - _LONGEST_SHOWN_PATH + 1:,} more)", *names[3 - _LONGEST_SHOWN_PATH :])
    return " › ".join(names)


def locations_text(trace: Trace, locations: frozenset[int]) -> str:
    if len(locations) == 1:
        return trace.location_name(min(locations))
    return f"{len(locations):,} of {counted(len(trace.locations), 'location')}"


def call_facts(trace: Trace, location: int, call: Window) -> list[tuple[str, str]]:
    resolution = trace.seconds(max(call.length / 100, 1))
    return [
        ("Location", trace.location_name(location)),
        ("Start", show_moment(trace.seconds(call.start), resolution)),
        ("Duration", show(trace.seconds(call.length), Unit.SECONDS)),
    ]


def message_section(trace: Trace, send: int) -> Section:
    sends, receive = trace.sends, trace.sends.receive[send]
    facts = [
        ("From", trace.location_name(sends.location[send])),
        ("To", trace.location_name(trace.receives.location[receive])),
        ("Size", show(float(sends.bytes[send]), Unit.BYTES)),
        ("Tag", str(sends.tag[send])),
        ("Until received", show(trace.seconds(trace.receives.time[receive] - sends.time[send]), Unit.SECONDS)),
    ]
    communicator = trace.communicators.name[sends.communicator[send]] if sends.communicator[send] >= 0 else ""
    return Section("Message", [communicator] if communicator else [], facts)


def wait_section(trace: Trace, wait: int) -> Section:
    waits = waits_of(trace)
    facts = [("Waits", show(trace.seconds(waits.end[wait] - waits.start[wait]), Unit.SECONDS))]
    return Section(Pattern(waits.pattern[wait]).label, facts=[*facts, ("For", trace.location_name(waits.cause[wait]))])


def health_sections(trace: Trace) -> list[Section]:
    found = [f"{check.text}." for check in health_of(trace) if check.text]
    weakens = any(check.weakens for check in health_of(trace))
    marks = ["The numbers that this weakens are marked ≈."] if weakens else []
    return [Section("Trace health", [*found, *marks] or ["No fault was found."], is_warning=weakens)]


def selection_sections(profile: Profile, selection: Selection) -> list[Section]:
    trace = profile.trace
    metric = find_metric(trace, selection.metric)
    sections = [_calls_section(profile, selection.calls)] if selection.calls else []
    if metric.key != "time":
        absent = [f"Absent: {metric.unavailable}."] if metric.unavailable else []
        weak = [f"May be off: {each}." for each in caveats(trace, metric.key) if not absent]
        sections.append(Section(metric.label, [*absent, metric.about, *weak]))
    return sections


def about_lines(trace: Trace) -> list[str]:
    return [f"{label}: {text}" for label, text in trace.header.about.items()]


def run_sections(trace: Trace) -> list[Section]:
    sheet = reports.info(trace)
    labels = {
        "duration_s": "Duration",
        "events": "Events",
        "processes": "Processes",
        "threads": "Threads",
        "accelerator_streams": "Streams",
        "regions": "Regions",
        "messages_sent": "Messages",
        "bytes_sent": "Bytes sent",
    }
    facts = [(label, sheet.shown_as[key](value)) for key, label in labels.items() if (value := sheet.columns[key][0])]
    origin = f"{trace.header.format} from {trace.header.producer}" if trace.header.producer else trace.header.format
    warnings = [Section("Warnings", list(trace.header.warnings), is_warning=True)] if trace.header.warnings else []
    markers = [Section("Markers", texts[:_MOST_MARKERS])] if (texts := sheet.columns["markers"][0]) else []
    return [*markers, Section(trace.name, [origin, *about_lines(trace)], facts), *warnings]


def _calls_section(profile: Profile, calls: Calls) -> Section:
    trace = profile.trace
    paths = calls.paths(trace)
    if len(paths) == 0:
        return Section(calls_name(trace, calls), ["Does not occur in this run."])
    where = path_text(trace.path_names(int(paths[0]))[:-1]) if len(paths) == 1 else counted(len(paths), "call path")
    notes = [f"in {where}" if where else "", source_of(trace, int(paths[0]))]
    facts, chosen = [], groups.one_group(trace, paths)
    for key in (*_ALWAYS, *_IF_NOT_ZERO):
        metric = metrics_of(trace)[key]
        if metric.relevant and not metric.unavailable:
            value = profile.values(metric, chosen, calls.inclusive and key not in ("time", "visits"))[0]
            if key in _ALWAYS or np.nan_to_num(value):
                facts.append(("Own time" if key == "time" else metric.label, metric.show(value)))
    return Section(calls_name(trace, calls), [note for note in notes if note], facts)
