"""The time of the functions that loops call.

A sample knows its call path, but not the instructions that made those calls. So a callee's time is a loop's only if
every instruction that could have called it lies in that loop.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.profile import running_sum
from tracetune.analyses.code.machine_code import frames_of, source_name
from tracetune.analyses.code.samples import SampledTime, all_samples
from tracetune.analyses.code.source_loops import enclosing_loops, source_loops
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array
from tracetune.traces.codes import ROOT, InstructionKind
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Called:
    """A call path that begins with a call out of a hot function."""

    path: int
    surely_in: frozenset[int]  # source loops
    perhaps_in: frozenset[int]  # further source loops, which hold only some of the instructions that could call it


@dataclass(frozen=True)
class _Site:
    """An instruction that calls."""

    callee: str
    inlined_through: tuple[str, ...]  # the functions between the compiled one and the call, as call paths have them
    loops: frozenset[int]  # the source loops around it


def seconds_of_calls(time: SampledTime) -> list[tuple[Called, float]]:
    """Each with the seconds of all that it calls in turn. In a recursion only the outermost call counts."""
    ends = time.trace.paths.subtree_end
    running = running_sum(time.seconds_by_path)
    return [(call, float(running[ends[call.path]] - running[call.path])) for call in _calls_in_loops(time.trace)]


def is_called_outside_loops(trace: Trace, path: int) -> bool:
    """Whether no loop of its caller makes the call that begins this path. False if the caller's code is unknown."""
    inlined_through: tuple[str, ...] = ()
    caller = int(trace.paths.parent[path])
    while caller != ROOT and _is_inlined(trace, caller):
        inlined_through = (_plain(trace.path_name(caller)), *inlined_through)
        caller = int(trace.paths.parent[caller])
    functions = _clones_by_name(trace).get(trace.path_name(caller))
    if not functions:
        return False
    sites = _possible_sites(_sites_in(trace, functions), trace.path_name(path), inlined_through)
    return bool(sites) and not any(site.loops for site in sites)


@per_trace
def _calls_in_loops(trace: Trace) -> list[Called]:
    calls = []
    for name, functions in _clones_by_name(trace).items():
        sites = _sites_in(trace, functions)
        if not any(site.loops for site in sites):
            continue
        own_paths = _paths_of(trace, name, functions)
        for frame in _outermost(trace, own_paths):
            for path, inlined_through in _callees(trace, frame):
                candidates = _possible_sites(sites, trace.path_name(path), inlined_through)
                anywhere = frozenset[int]().union(*(site.loops for site in candidates))
                if not anywhere:
                    continue
                everywhere = anywhere.intersection(*(site.loops for site in candidates))
                # What comes back into the function holds the loop's own samples, which must not count twice.
                if np.any((own_paths >= path) & (own_paths < trace.paths.subtree_end[path])):
                    everywhere = frozenset()
                calls.append(Called(path, everywhere, anywhere - everywhere))
    return calls


def _clones_by_name(trace: Trace) -> dict[str, list[int]]:
    """A call path does not say which of a function's clones ran. The body of an OpenMP region has paths of its own."""
    clones = defaultdict(list)
    for function, symbol in enumerate(trace.functions.name):
        clones[symbol if "._omp_fn." in symbol else source_name(symbol)].append(function)
    return clones


def _sites_in(trace: Trace, functions: list[int]) -> list[_Site]:
    instructions = trace.instructions
    of_machine_loop = source_loops(trace).of_machine_loop
    is_call = (instructions.kind == InstructionKind.CALL) & np.isin(instructions.function, functions)
    sites = []
    for call in np.flatnonzero(is_call).tolist():
        loop = int(instructions.loop[call])
        around = [loop, *enclosing_loops(trace, loop)] if loop >= 0 else []
        inlined = frames_of(trace, int(instructions.line[call]))[1:]
        site = _Site(
            callee=_plain(instructions.callee[call]),
            inlined_through=tuple(_plain(frame.function) for frame in inlined if not frame.is_in_system_header),
            loops=frozenset(of_machine_loop[around].tolist()),
        )
        sites.append(site)
    return sites


def _paths_of(trace: Trace, name: str, functions: list[int]) -> Array:
    """The call paths on which the function ran, without the functions inlined into it at their ends."""
    samples = all_samples(trace)
    inside = samples.take(samples.instruction >= 0)
    inside = inside.take(np.isin(trace.instructions.function[inside.instruction], functions))
    # A function that does little but call others may have no sample of its own.
    named = trace.name_of_path == trace.name_ids.get(name, -1)
    paths = set(np.flatnonzero(named & ~trace.regions.inlined[trace.paths.region]).tolist())
    for path in np.unique(inside.path).tolist():
        while path != ROOT and _is_inlined(trace, path):
            path = int(trace.paths.parent[path])
        paths.add(path)
    return np.array(sorted(paths - {ROOT}), np.int64)


def _is_inlined(trace: Trace, path: int) -> bool:
    return bool(trace.regions.inlined[trace.paths.region[path]])


def _outermost(trace: Trace, paths: Array) -> Iterator[int]:
    end = 0
    for path in paths.tolist():
        if path >= end:
            end = int(trace.paths.subtree_end[path])
            yield path


def _callees(trace: Trace, path: int) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The real calls below a path, each with the inlined functions that lie between."""
    pending: list[tuple[int, tuple[str, ...]]] = [(path, ())]
    while pending:
        caller, between = pending.pop()
        for child in trace.children(caller):
            if _is_inlined(trace, child):
                pending.append((child, (*between, _plain(trace.path_name(child)))))
            else:
                yield child, between


def _possible_sites(sites: list[_Site], callee: str, inlined_through: tuple[str, ...]) -> list[_Site]:
    """A call may have another name than the function that it reaches, as with `exp` and `__exp_fma`, or none."""
    callee = _plain(callee)
    by_name = [site for site in sites if site.callee == callee]
    words = callee.strip("_").split("_")
    by_alias = [site for site in sites if site.callee in words]
    sites = by_name or by_alias or sites
    return [site for site in sites if site.inlined_through == inlined_through] or sites


def _plain(name: str) -> str:
    """Without the parameters, and without what compilers and linkers append."""
    return source_name(name).replace("(anonymous namespace)::", "").partition("(")[0].partition("@")[0].strip()
