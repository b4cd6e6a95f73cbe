"""Writes an OTF2 archive like a fine-grained stencil's: many small calls, a halo exchange and an Allreduce a step."""

import ctypes
from pathlib import Path

import numba
import numpy as np
import otf2
from _otf2.Config import conf
from otf2.enums import CollectiveOp, GroupType, Paradigm

RANKS, STEPS, CELLS = 8, 5100, 27
_STEP_NS = 300_000
_NAMES = (
    "main MPI_Init MPI_Finalize timestep exchange MPI_Irecv MPI_Isend MPI_Waitall compute update flux limiter "
    "MPI_Allreduce"
)
MAIN, INIT, FINALIZE, STEP, EXCHANGE, IRECV, ISEND, WAITALL, COMPUTE, UPDATE, FLUX, LIMITER, ALLREDUCE = range(13)
_ALLREDUCE_OPERATION, _NO_ROOT = CollectiveOp.ALLREDUCE.value, 2**32 - 1


def _writer_function(name: str, arguments: int):
    """(writer, attributes, time, arguments...), each passed in a whole register or stack slot."""
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * (3 + arguments))((f"OTF2_EvtWriter_{name}", conf.lib))


_enter, _leave = _writer_function("Enter", 1), _writer_function("Leave", 1)
_irecv_request, _irecv = _writer_function("MpiIrecvRequest", 1), _writer_function("MpiIrecv", 5)
_isend, _isend_complete = _writer_function("MpiIsend", 5), _writer_function("MpiIsendComplete", 1)
_begin, _end = _writer_function("MpiCollectiveBegin", 0), _writer_function("MpiCollectiveEnd", 5)


@numba.njit
def _call(writer, now, region, length):
    _enter(writer, 0, now, region)
    now += length + np.random.randint(length)
    _leave(writer, 0, now, region)
    return now + 40


@numba.njit
def _exchange(writer, now, rank, arrival):
    neighbours = ((rank + RANKS - 1) % RANKS, (rank + 1) % RANKS)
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
def _write_rank(writer, rank):
    np.random.seed(rank)
    _enter(writer, 0, 0, MAIN)
    _call(writer, 100, INIT, 50 * _STEP_NS)
    for step in range(101, 101 + STEPS):
        now, ends = step * _STEP_NS, (step + 1) * _STEP_NS - 500
        _enter(writer, 0, now, STEP)
        now = _exchange(writer, now, rank, now + 5000 + np.random.randint(90_000))
        _enter(writer, 0, now, COMPUTE)
        for _ in range(CELLS):
            _enter(writer, 0, now, UPDATE)
            now = _call(writer, _call(writer, now + 300, FLUX, 120), FLUX, 120)
            now = _call(writer, now, LIMITER, 200 + 100 * rank) + 300
            _leave(writer, 0, now, UPDATE)
        _leave(writer, 0, now, COMPUTE)
        _enter(writer, 0, now, ALLREDUCE)
        _begin(writer, 0, now)
        _end(writer, 0, ends, _ALLREDUCE_OPERATION, 0, _NO_ROOT, 64, 64)
        _leave(writer, 0, ends, ALLREDUCE)
        _leave(writer, 0, ends + 100, STEP)
    _leave(writer, 0, _call(writer, (101 + STEPS) * _STEP_NS, FINALIZE, 50_000), MAIN)


def generate(folder: Path) -> Path:
    """Returns the anchor file."""
    with otf2.writer.open(str(folder), timer_resolution=10**9) as archive:
        define = archive.definitions
        regions = [
            define.region(name, paradigm=Paradigm.MPI if "MPI" in name else Paradigm.COMPILER)
            for name in _NAMES.split()
        ]
        node = define.system_tree_node("node")
        groups = [define.location_group(f"MPI Rank {rank}", system_tree_parent=node) for rank in range(RANKS)]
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
            _write_rank(ctypes.cast(events._handle, ctypes.c_void_p).value, rank)
    return folder / "traces.otf2"
