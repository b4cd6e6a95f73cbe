"""The remarks that a run left in its trace, such as the decisions of a live adaptation."""

from tracetune.analyses.contents.records import marks_of_kind
from tracetune.analyses.memo import per_trace
from tracetune.traces.codes import MARKER
from tracetune.traces.trace import Trace


@per_trace
def markers_of(trace: Trace) -> list[tuple[int, str]]:
    """The time in ticks and the text of each marker, earliest first."""
    markers = marks_of_kind(trace, MARKER)
    markers = markers.take(markers.value_label >= 0)
    texts = [trace.labels.text[label] for label in markers.value_label.tolist()]
    return sorted(zip(markers.time.tolist(), texts, strict=True))
