"""Late sender: a receive begins before its send does.

Wrong order is a special case of it. The receiver waited for one message, although another that it receives later
had already been sent.
"""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import has_mpi, mpi_calls
from tracetune.analyses.waits.matching.dependencies import Dependencies, Side
from tracetune.analyses.waits.matching.messages import MatchedMessages, matched_messages
from tracetune.analyses.waits.matching.missing import missing_messages
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for
from tracetune.analyses.waits.patterns.groups import POINT_TO_POINT, Total
from tracetune.basics.arrays import I32, I64, Array, OutI64, OutU8, largest_of_each
from tracetune.basics.kernels import kernel
from tracetune.traces.trace import Trace

_REMEMBERED_WAITS = 100  # how far back a message can put a wait in the wrong order; Scalasca has the same limit
_IN_ORDER, _SAME_SOURCE, _DIFFERENT_SOURCES = range(3)


def has_messages(trace: Trace) -> bool:
    """Whether the program sends messages, even if the trace has no usable records of them."""
    return has_mpi(trace) and (len(trace.sends) > 0 or bool(missing_messages(trace)))


def sent_late(trace: Trace, messages: MatchedMessages) -> Array:
    """The indices of the messages whose receiving call was already waiting when their send began."""
    receiving = messages.receiving
    waits_until = np.minimum(messages.sending.start, receiving.end)
    return np.flatnonzero(_can_wait(trace, messages) & (waits_until > receiving.start))


def _can_wait(trace: Trace, messages: MatchedMessages) -> Array:
    """MPI_Test and its relatives return at once, so they never wait."""
    can_wait: Array = ~mpi_calls(trace, call_kinds.TESTS)[messages.receiving.path]
    return can_wait


def _find(trace: Trace) -> Detection:
    messages = matched_messages(trace)
    receiving, sending = messages.receiving, messages.sending
    late = sent_late(trace, messages)
    # A call that completes several receives, such as MPI_Waitall, waits once: for the last of their sends.
    awaited = late[largest_of_each(receiving.row[late], sending.start[late])]
    waits = waiting_for(receiving.take(awaited), sending.take(awaited))

    order = np.full(len(waits), _IN_ORDER, np.uint8)
    send_time = trace.sends.time[messages.send]
    remembered = np.empty(_REMEMBERED_WAITS, np.int64)
    _mark_wrong_order(receiving.location, receiving.row, sending.location, send_time, awaited, remembered, order)
    return Detection(
        waits={
            LATE_SENDER.key: waits.take(order == _IN_ORDER),
            WRONG_ORDER_SAME_SOURCE.key: waits.take(order == _SAME_SOURCE),
            WRONG_ORDER_DIFFERENT_SOURCES.key: waits.take(order == _DIFFERENT_SOURCES),
        },
        examined=[receiving.take(_can_wait(trace, messages))],
    )


@kernel
def _mark_wrong_order(
    receiver: I32, receiving_row: I64, sender: I32, send_time: I64, awaited: I64, remembered: OutI64, order: OutU8
) -> None:
    """Marks each wait after which its location receives a message that was sent before the awaited one.

    `awaited` has the message of each wait. `remembered` is room for the location's latest unmarked waits, oldest
    first. A wait enters it only when its call ends, so the messages of one MPI_Waitall are never in the wrong order.
    """
    remembered_count = 0
    next_wait = 0
    for message in range(len(send_time)):
        if message > 0 and receiver[message] != receiver[message - 1]:
            remembered_count = 0

        kept_count = 0
        for index in range(remembered_count):
            wait = remembered[index]
            if send_time[message] >= send_time[awaited[wait]]:
                remembered[kept_count] = wait
                kept_count += 1
            elif sender[message] == sender[awaited[wait]]:
                order[wait] = _SAME_SOURCE
            else:
                order[wait] = _DIFFERENT_SOURCES
        remembered_count = kept_count

        ends_call = message + 1 == len(send_time) or receiving_row[message + 1] != receiving_row[message]
        while ends_call and next_wait < len(awaited) and awaited[next_wait] <= message:
            if remembered_count == len(remembered):
                # Forget the oldest wait.
                remembered_count -= 1
                for index in range(remembered_count):
                    remembered[index] = remembered[index + 1]
            remembered[remembered_count] = next_wait
            remembered_count += 1
            next_wait += 1


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    """A receive cannot complete before its send has begun."""
    messages = matched_messages(trace)
    number = np.arange(len(messages))
    yield Dependencies(
        awaited=Side(messages.sending, number, trace.sends.time[messages.send], is_strict=True),
        waiting=Side(messages.receiving, number, trace.receives.time[messages.receive], is_strict=True),
    )


def _has_recorded_messages(trace: Trace) -> bool:
    return has_messages(trace) and not missing_messages(trace)


_DETECTOR = Detector(find=_find, dependencies=_dependencies)

LATE_SENDER = Definition(
    key="late_sender",
    label="Late sender",
    about="A receive waits for a send that has not begun.",
    advice="Send earlier, or post MPI_Irecv and compute while the message is on its way.",
    colour=0xE5484D,
    group=POINT_TO_POINT,
    blame=Blame.PARTNER,
    found_by=_DETECTOR,
    occurs_in=has_messages,
    missing_data=missing_messages,
)

WRONG_ORDER = Total(
    key="wrong_order",
    label="Wrong order",
    about="The late senders during which a message that was sent earlier, and is received later, lay ready.",
    parent=LATE_SENDER.key,
    missing_data=missing_messages,
)

WRONG_ORDER_SAME_SOURCE = Definition(
    key="wrong_order_same_source",
    label="Wrong order, same source",
    tree_label="Same source",
    about="A late sender, while an earlier message from the same rank lay ready.",
    colour=0xF08A5D,
    group=POINT_TO_POINT,
    subtotal=WRONG_ORDER,
    blame=Blame.PARTNER,
    found_by=_DETECTOR,
    occurs_in=_has_recorded_messages,
    missing_data=missing_messages,
)

WRONG_ORDER_DIFFERENT_SOURCES = Definition(
    key="wrong_order_different_sources",
    label="Wrong order, different sources",
    tree_label="Other source",
    about="A late sender, while an earlier message from another rank lay ready.",
    colour=0xB5542F,
    group=POINT_TO_POINT,
    subtotal=WRONG_ORDER,
    blame=Blame.PARTNER,
    found_by=_DETECTOR,
    occurs_in=_has_recorded_messages,
    missing_data=missing_messages,
)
