"""Late senders, messages in the wrong order, and late receivers."""

import numpy as np

from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.waits.pairs import Pairs
from tracetune.analyses.waits.patterns import Pattern, Waits, waiting
from tracetune.analyses.waits.sites import Sites, sites_of_paths
from tracetune.basics.arrays import I32, I64, Array, OutI64, OutU8, largest_of_each
from tracetune.basics.kernels import kernel
from tracetune.traces.trace import Trace

_REMEMBERED_WAITS = 100  # as Scalasca does


def message_waits(trace: Trace, pairs: Pairs) -> tuple[list[Waits], list[Sites]]:
    """The waits, and the calls that were examined for them."""
    can_wait = ~mpi_calls(trace, call_kinds.TESTS)[pairs.receiving.path]
    senders = _late_senders(trace, pairs, can_wait)
    can_block = mpi_calls(trace, call_kinds.WAITS_FOR_RECEIVER)[pairs.send_completion.path]
    receivers = _late_receivers(pairs, can_block & ~np.isin(pairs.send_completion.row, senders.row))
    probes, probed = probed_sends(trace, pairs)
    # A probe moves no data, so one that began before the send is all waiting.
    until = np.where(probed.start > probes.start, probes.end, probes.start)
    return (
        [senders, receivers, waiting(Pattern.LATE_SENDER_PROBE, probes, probed, until)],
        [pairs.receiving.take(can_wait), pairs.send_completion.take(can_block), probes],
    )


def _late_senders(trace: Trace, pairs: Pairs, can_wait: Array) -> Waits:
    calls, late = pairs.receiving, pairs.sending
    found = np.flatnonzero(can_wait & (np.minimum(late.start, calls.end) > calls.start))
    found = found[largest_of_each(calls.row[found], late.start[found])]
    waits = waiting(Pattern.LATE_SENDER, calls.take(found), late.take(found))
    remembered = np.empty(_REMEMBERED_WAITS, np.int64)
    _mark_wrong_order(
        calls.location, calls.row, late.location, trace.sends.time[pairs.send], found, remembered, waits.pattern
    )
    return waits


def _late_receivers(pairs: Pairs, can_block: Array) -> Waits:
    calls, late = pairs.send_completion, pairs.posting
    found = np.flatnonzero(can_block & (late.start > calls.start) & (late.start < calls.end))
    found = found[largest_of_each(calls.row[found], late.start[found])]
    return waiting(Pattern.LATE_RECEIVER, calls.take(found), late.take(found))


def probed_sends(trace: Trace, pairs: Pairs) -> tuple[Sites, Sites]:
    """Probes have no record of their message, so it is taken to be the next that the location asks for."""
    probes = sites_of_paths(trace, mpi_calls(trace, call_kinds.PROBES))
    if len(probes) == 0 or len(pairs.send) == 0:
        return probes.take(slice(0)), probes.take(slice(0))
    by_posting = np.argsort(pairs.posting.row, kind="stable")
    message = by_posting.take(np.searchsorted(pairs.posting.row[by_posting], probes.row), mode="clip")
    posting, sending = pairs.posting.take(message), pairs.sending.take(message)
    fits = (posting.location == probes.location) & (posting.row >= probes.row) & (sending.start <= probes.end)
    return probes.take(fits), sending.take(fits)


@kernel
def _mark_wrong_order(
    receiver: I32, call: I64, sender: I32, sent: I64, awaited: I64, remembered: OutI64, pattern: OutU8
) -> None:
    """`awaited` has the message of each wait. A wait is remembered from the end of its call on."""
    count, next_wait = 0, 0
    for message in range(len(sent)):
        if message > 0 and receiver[message] != receiver[message - 1]:
            count = 0
        kept = 0
        for index in range(count):
            wait = remembered[index]
            if sent[message] >= sent[awaited[wait]]:
                remembered[kept] = wait
                kept += 1
            elif sender[message] == sender[awaited[wait]]:
                pattern[wait] = Pattern.WRONG_ORDER_SAME_SOURCE.value
            else:
                pattern[wait] = Pattern.WRONG_ORDER_DIFFERENT_SOURCES.value
        count = kept
        ends_call = message + 1 == len(sent) or call[message + 1] != call[message]
        while ends_call and next_wait < len(awaited) and awaited[next_wait] <= message:
            if count == len(remembered):
                count -= 1
                for index in range(count):
                    remembered[index] = remembered[index + 1]
            remembered[count] = next_wait
            count += 1
            next_wait += 1
