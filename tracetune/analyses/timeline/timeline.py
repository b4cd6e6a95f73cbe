# ALIAS: remove
from tracetune.analyses.timeline.arrows import Arrows, arrows
from tracetune.analyses.timeline.boxes import Box, box_at
from tracetune.analyses.timeline.curves import Curve, counter_curve
from tracetune.analyses.timeline.highlight import highlight_of
from tracetune.analyses.timeline.whole_run import names_by_time, stack_depths

__all__ = [
    "Arrows",
    "Box",
    "Curve",
    "arrows",
    "box_at",
    "counter_curve",
    "highlight_of",
    "names_by_time",
    "stack_depths",
]
