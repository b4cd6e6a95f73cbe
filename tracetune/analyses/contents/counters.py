"""Which of a trace's counters is which, by the names that PAPI, perf and their kin give them."""

import re

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.traces.codes import CounterMode
from tracetune.traces.trace import Trace

INSTRUCTIONS = ("papi_tot_ins", "instructions", "inst_retired", "instructions_retired", "instr_retired_any")
CYCLES = ("papi_tot_cyc", "cycles", "cpu_cycles", "unhalted_core_cycles", "cpu_clk_unhalted", "cpu_clk_unhalted_core")
NO_INSTRUCTIONS = "no instruction counter in this trace"
NO_CYCLES = "no cycle counter in this trace"

# Each ratio's key, its label, and the pairs of counters (misses, accesses) to try in turn.
# A miss in one cache is an access to the next, so it can stand in for a counter of accesses.
MISS_RATIOS = [
    (
        "l1_miss_ratio",
        "L1 miss ratio",
        [
            ("papi_l1_dcm", "papi_l1_dca"),
            ("papi_l1_tcm", "papi_l1_tca"),
            ("papi_l1_dcm", "papi_lst_ins"),
            ("papi_l1_ldm", "papi_ld_ins"),
            ("l1_dcache_load_misses", "l1_dcache_loads"),
        ],
    ),
    (
        "l2_miss_ratio",
        "L2 miss ratio",
        [
            ("papi_l2_dcm", "papi_l2_dca"),
            ("papi_l2_tcm", "papi_l2_tca"),
            ("papi_l2_dcm", "papi_l1_dcm"),
            ("papi_l2_tcm", "papi_l1_tcm"),
        ],
    ),
    (
        "l3_miss_ratio",
        "Last-level miss ratio",
        [
            ("papi_l3_tcm", "papi_l3_tca"),
            ("papi_l3_dcm", "papi_l3_dca"),
            ("papi_l3_tcm", "papi_l2_tcm"),
            ("papi_l3_dcm", "papi_l2_dcm"),
            ("cache_misses", "cache_references"),
            ("llc_load_misses", "llc_loads"),
        ],
    ),
    (
        "branch_miss_ratio",
        "Branch miss ratio",
        [
            ("papi_br_msp", "papi_br_cn"),
            ("papi_br_msp", "papi_br_ins"),
            ("branch_misses", "branches"),
            ("branch_misses", "branch_instructions"),
        ],
    ),
]

# What tools put around a counter's name, as in `perf::PERF_COUNT_HW_INSTRUCTIONS:u`.
_DECORATION = re.compile(r"^(\w+::)?(perf_count_hw_)?|(:(u|k|uk|any|any_p|thread|thread_p))+$")


def recorded_counters(trace: Trace) -> list[int]:
    """The counters that have readings. Archives define many that they never record."""
    return sorted({*np.unique(trace.series.counter).tolist(), *measured_counters(trace)})


@per_trace
def measured_counters(trace: Trace) -> set[int]:
    """Those that have measurements in place of readings. In a profile, a counter without any is zero everywhere."""
    if not trace.header.has_time_axis:
        return set(range(len(trace.counters)))
    return set(np.unique(trace.measurements.counter).tolist())


def find_counter(trace: Trace, *names: str) -> int | None:
    """The cumulative counter with the first of these plain names that the trace has."""
    counters = _by_plain_name(trace)
    for name in names:
        if name in counters:
            return counters[name]
    return None


@per_trace
def _by_plain_name(trace: Trace) -> dict[str, int]:
    """A plain name is in lower case, without decoration, and has `_` for `-`."""
    counters: dict[str, int] = {}
    for counter in recorded_counters(trace):
        if trace.counters.mode[counter] == CounterMode.CUMULATIVE:
            name = _DECORATION.sub("", trace.counters.name[counter].lower()).replace("-", "_")
            counters.setdefault(name, counter)
    return counters
