"""Writes an OTF2 archive like a fine-grained stencil's: many small calls, a halo exchange and an Allreduce a step."""

import ctypes
from pathlib import Path

import numba
import numpy as np
import otf2
from _otf2.Config import conf
from otf2.enums import CollectiveOp, GroupType, Paradigm, Type

CELLS = 27
SLOW_RANK = 11_111
_STEP_NS = 300_000
_NAMES = (
    "main MPI_Init MPI_Finalize timestep exchange MPI_Irecv MPI_Isend MPI_Waitall compute update flux limiter "
    "MPI_Allreduce"
)
MAIN, INIT, FINALIZE, STEP, EXCHANGE, IRECV, ISEND, WAITALL, COMPUTE, UPDATE, FLUX, LIMITER, ALLREDUCE = range(13)
_ALLREDUCE_OPERATION = CollectiveOp.ALLREDUCE.value
_NO_ROOT = 2**32 - 1


def _writer_function(name: str, arguments: int):
    """(writer, attributes, time, arguments...), each passed in a whole register or stack slot."""
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * (3 + arguments))((f"OTF2_EvtWriter_{name}", conf.lib))


_enter = _writer_function("Enter", 1)
_leave = _writer_function("Leave", 1)
_irecv_request = _writer_function("MpiIrecvRequest", 1)
_irecv = _writer_function("MpiIrecv", 5)
_isend = _writer_function("MpiIsend", 5)
_isend_complete = _writer_function("MpiIsendComplete", 1)
_metric = _writer_function("Metric", 4)
_begin = _writer_function("MpiCollectiveBegin", 0)
_end = _writer_function("MpiCollectiveEnd", 5)


@numba.njit
def _call(writer, now, region, length):
    _enter(writer, 0, now, region)
    now += length + np.random.randint(length)
    _leave(writer, 0, now, region)
    return now + 40


@numba.njit
def _read_counters(writer, now, counters):
    types, values = counters
    if len(types):
        values[0] = 4 * now  # instructions
        values[1] = 3 * now  # cycles
        _metric(writer, 0, now, 0, len(types), types.ctypes.data, values.ctypes.data)


@numba.njit
def _write_tree(writer, first_region, paths, depth):
    """Many call paths, three deep, and then a recursion."""
    now = 10
    fan = round(paths ** (1 / 3) + 0.5)
    for outer in range(fan):
        _enter(writer, 0, now, first_region + outer)
        for middle in range(fan):
            _enter(writer, 0, now, first_region + middle)
            for inner in range(fan):
                now = _call(writer, now, first_region + inner, 100)
            _leave(writer, 0, now, first_region + middle)
        _leave(writer, 0, now, first_region + outer)
    for level in range(2 * depth):
        if level < depth:
            _enter(writer, 0, now + 50 * level, UPDATE)
        else:
            _leave(writer, 0, now + 50 * level, UPDATE)


@numba.njit
def _exchange(writer, now, rank, ranks, arrival):
    neighbours = ((rank + ranks - 1) % ranks, (rank + 1) % ranks)
    _enter(writer, 0, now, EXCHANGE)
    for side in range(2):
        _enter(writer, 0, now, IRECV)
        _irecv_request(writer, 0, now, side)
        _leave(writer, 0, now + 700, IRECV)
        _enter(writer, 0, now + 800, ISEND)
        _isend(writer, 0, now + 800, neighbours[1 - side], 0, side, 8, 2 + side)
        _leave(writer, 0, now + 1500, ISEND)
        now += 1600
    _enter(writer, 0, now, WAITALL)
    for side in range(2):
        _irecv(writer, 0, arrival, neighbours[side], 0, side, 8, side)
        _isend_complete(writer, 0, arrival, 2 + side)
    _leave(writer, 0, arrival, WAITALL)
    _leave(writer, 0, arrival + 100, EXCHANGE)
    return arrival + 200


@numba.njit
def _write_rank(writer, rank, ranks, steps, counters):
    np.random.seed(rank)
    _enter(writer, 0, 0, MAIN)
    _call(writer, 100, INIT, 50 * _STEP_NS)
    for step in range(101, 101 + steps):
        now = step * _STEP_NS
        ends = (step + 1) * _STEP_NS - 500
        _enter(writer, 0, now, STEP)
        now = _exchange(writer, now, rank, ranks, now + 5000 + np.random.randint(90_000))
        _read_counters(writer, now, counters)
        _enter(writer, 0, now, COMPUTE)
        for _ in range(CELLS):
            _enter(writer, 0, now, UPDATE)
            now = _call(writer, now + 300, FLUX, 120)
            now = _call(writer, now, FLUX, 120)
            now = _call(writer, now, LIMITER, 2000 if rank == SLOW_RANK else 200 + 100 * (rank % 8)) + 300
            _leave(writer, 0, now, UPDATE)
        _read_counters(writer, now, counters)
        _leave(writer, 0, now, COMPUTE)
        _enter(writer, 0, now, ALLREDUCE)
        _begin(writer, 0, now)
        _end(writer, 0, ends, _ALLREDUCE_OPERATION, 0, _NO_ROOT, 64, 64)
        _leave(writer, 0, ends, ALLREDUCE)
        _leave(writer, 0, ends + 100, STEP)
    end = _call(writer, (101 + steps) * _STEP_NS, FINALIZE, 50_000)
    _leave(writer, 0, end, MAIN)


def generate(
    folder: Path, ranks: int = 8, steps: int = 5100, counters: bool = False, paths: int = 0, depth: int = 0
) -> Path:
    """Returns the anchor file. A rank has 244 events a step; `paths` or `depth` give a call tree instead."""
    counter_types = np.full(2 if counters else 0, Type.UINT64.value, np.uint8)
    counter_values = np.zeros(2, np.int64)
    names = _NAMES.split()
    if paths:
        names += [f"function_{number}" for number in range(100)]
    with otf2.writer.open(
        str(folder),
        timer_resolution=10**9,
        chunk_size_events=1 << (20 if ranks < 100 else 18),
        chunk_size_definitions=1 << 18,
    ) as archive:
        define = archive.definitions
        regions = [define.region(name, paradigm=Paradigm.MPI if "MPI" in name else Paradigm.COMPILER) for name in names]
        if counters:
            define.metric_class(
                [define.metric_member(name, value_type=Type.UINT64) for name in ("PAPI_TOT_INS", "PAPI_TOT_CYC")]
            )
        node = define.system_tree_node("node")
        groups = [define.location_group(f"MPI Rank {rank}", system_tree_parent=node) for rank in range(ranks)]
        locations = [define.location("Master thread", group=group) for group in groups]
        define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=locations)
        define.comm(
            "MPI_COMM_WORLD",
            define.group("", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=locations),
        )
        for rank, location in enumerate(locations):
            events = archive.event_writer_from_location(location)
            events.enter(0, regions[MAIN])  # through the package, which then knows that the clock has started
            events.leave(0, regions[MAIN])
            writer = ctypes.cast(events._handle, ctypes.c_void_p).value
            if paths or depth:
                _write_tree(writer, ALLREDUCE + 1, paths, depth)
            else:
                _write_rank(writer, rank, ranks, steps, (counter_types, counter_values))
            events.close()  # now, or each would keep its buffers to the end
            events.close = lambda: None
    return folder / "traces.otf2"
