"""What the file of a wait pattern has to say about it."""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from tracetune.analyses.waits.patterns.detection import CollectiveRule, Detector, Part
from tracetune.analyses.waits.patterns.groups import Group, Total
from tracetune.traces.trace import Trace


class Blame(enum.Enum):
    """How a pattern's waits take part in the critical path and in the delay costs."""

    # Both pass over these waits, as Scalasca's do.
    NONE = enum.auto()
    # The critical path moves to the thread that held the lock, but the wait has no delay cost.
    LOCK_HOLDER = enum.auto()
    # Both follow the wait to the other location. Only what that does during the wait has a cost.
    MEANWHILE = enum.auto()
    # Both follow the wait to the late location, and the wait synchronises those two locations.
    PARTNER = enum.auto()
    # Both follow the wait to the last location to arrive. The meeting synchronises all of its members, including
    # those that did not wait.
    LAST_TO_ARRIVE = enum.auto()


@dataclass(frozen=True, eq=False, kw_only=True)
class Definition:
    key: str  # of its metric, and the kind of its finding
    label: str
    about: str  # a sentence for tooltips, and for the explanation of its finding
    colour: int  # on the timeline, as 0xRRGGBB
    group: Group
    blame: Blame
    found_by: Detector | CollectiveRule | Part  # several patterns may share one
    occurs_in: Callable[[Trace], bool]  # whether it is worth a row in this trace's metric tree
    missing_data: Callable[[Trace], str]  # why this trace cannot show it, or an empty text
    advice: str = ""  # what its finding recommends; a pattern without advice is never a finding
    subtotal: "Total | Definition | None" = None  # its parent in the metric tree, if that is not the total of its group
    tree_label: str = ""  # a shorter label, if its parent in the metric tree says the rest
    waiter_is_sender: bool = False  # for messages: whether the waiting location is the one that sends
    spans_calls: bool = False  # a wait is a run of calls, and includes the time between them

    @property
    def parent(self) -> "Total | Definition":
        return self.subtotal or self.group.total
