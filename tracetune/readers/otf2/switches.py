"""Reads the context switches in lo2s's archives.

lo2s enters a calling context for a thread (newer versions first one for its process) when the thread gets a core, and
leaves it when the thread loses it. It does not say whether the thread could have run on. A location is either one
thread, or in a recording of the whole system one CPU, on which the threads take turns.
"""

import re

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.otf2.definition_records import MetricMember
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import OFF_PROCESSOR, Activity, Op

_EMPTY_STACK = 0
_CPU_NAME = re.compile(r"(samples for )?cpu [0-9]+", re.IGNORECASE)
_IDLE_THREAD = re.compile(r".* \(0\)|<?idle>?|swapper(/[0-9]+)?")  # lo2s adds a thread's id to its name


def has_switches(records: GlobalDefinitions, producer: str) -> bool:
    """A tool that rewrites an archive changes its producer, but keeps lo2s's metric of the CPU's number."""
    units = [records.text(member.unit) for member in records.all(MetricMember)]
    return producer.startswith("lo2s") or "cpuid" in units


def is_idle_thread(region_name: str) -> bool:
    return _IDLE_THREAD.fullmatch(region_name) is not None


class Switches:
    def __init__(self, definitions: Definitions) -> None:
        """The archive's locations and calling contexts must be defined already."""
        self._is_cpu = [_CPU_NAME.fullmatch(location["name"]) is not None for location in definitions.locations]
        self._off_processor = definitions.context(_EMPTY_STACK, definitions.region(OFF_PROCESSOR, Activity.BLOCKED))
        self._idle = definitions.context(_EMPTY_STACK, definitions.region("[idle]", Activity.IDLE))
        self._is_outermost = np.array([parent == _EMPTY_STACK for parent, _ in definitions.contexts])

    def end(self, builder: LocationBuilder, last_time: int) -> None:
        """A location ends switched out, which is no unclosed call."""
        builder.feed(np.array([last_time]), np.array([Op.LEAVE_CONTEXT], np.uint8), np.array([self._idle]), records=0)

    def rewrite(self, location: int, op: Array, subject: Array) -> None:
        """Changes the events that leave a thread, so that what follows is no longer taken for the program's code."""
        leaves = np.flatnonzero(op == Op.LEAVE_CONTEXT)
        switches_out = leaves[self._is_outermost[subject[leaves]]]
        op[switches_out] = Op.ENTER_CONTEXT
        subject[switches_out] = self._idle if self._is_cpu[location] else self._off_processor
