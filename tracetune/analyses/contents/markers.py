"""The remarks that a run left in its trace, such as the decisions of a live adaptation."""

from tracetune.analyses.memo import per_trace
from tracetune.traces.codes import MARKER
from tracetune.traces.trace import Trace


@per_trace
def markers_of(trace: Trace) -> list[tuple[int, str]]:
    """Ticks and texts, in their order."""
    marks, texts = trace.marks, trace.labels.text
    if MARKER not in texts:
        return []
    own = marks.take((marks.kind == texts.index(MARKER)) & (marks.value_label >= 0))
    return sorted(
        (moment, texts[label]) for moment, label in zip(own.time.tolist(), own.value_label.tolist(), strict=True)
    )
