"""Turns flows, which are the arrows of Chrome's viewer, into messages."""

import itertools

from tracetune.readers.common.tracks import Flow, Track

# The phases of a flow's events, in the order in which they follow each other.
START, MIDDLE, FINISH = range(3)
FLOW_PHASES = {"s": START, "t": MIDDLE, "f": FINISH}

# (time, phase, track, is into next, size, tag), where the last three are as in Flow. It is a plain tuple, because one
# is made for each event and a named one takes several times as long to make.
FlowStep = tuple[int, int, Track, bool, int, int]
_TIME, _PHASE = 0, 1


def messages_of(steps: list[FlowStep]) -> list[Flow]:
    """Returns a message from each step of a flow to the next, given all the steps that have one id.

    A step without a partner is dropped in silence, because PyTorch finishes many flows that it never starts.
    """
    start_count = [step[_PHASE] for step in steps].count(START)
    if start_count == 1:
        # The id stands for a single flow, so its phases give the order even if the threads' clocks disagree.
        steps.sort(key=lambda step: (step[_PHASE], step[_TIME]))
    else:
        steps.sort(key=lambda step: (step[_TIME], step[_PHASE]))

    messages = []
    for earlier, later in itertools.pairwise(steps):
        send_time, send_phase, sender, _, size, tag = earlier
        receive_time, receive_phase, receiver, is_into_next, _, _ = later
        if send_phase != FINISH and receive_phase != START:
            messages.append(Flow(sender, send_time, receiver, receive_time, size, tag, is_into_next))
    return messages
