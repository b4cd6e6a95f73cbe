"""Finds the blocks of a loop that its samples show to be seldom run, such as the call that sets errno."""

import sys
from collections.abc import Sequence

import networkx as nx

from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.instruction import Flow
from tracetune.traces.codes import InstructionKind as Kind

_FEWEST_SAMPLES = 10  # in a loop, to say anything
# A block is cold with less than this share of the samples that as many instructions of the loop usually have.
_COLD_BELOW = 0.05
# A few cheap instructions can run all the time and yet get no sample. These many must be missing.
_FEWEST_MISSING_SAMPLES = 8
# The length of a call in instructions, in the search for the shortest way through cold blocks.
_CALL_LENGTH = 100
_NEXT_ITERATION = sys.maxsize  # stands for the header at the end of an iteration


def usual_part(flow: ControlFlow, loop: Loop, samples: Sequence[int]) -> Loop:
    """The loop without its rare blocks. `samples` has a count for each instruction of the function."""
    rare = _rare_blocks(flow, loop, samples)
    if not rare:
        return loop
    children = [child for child in loop.children if child.header not in rare]
    return Loop(loop.header, loop.blocks - rare, loop.latches - rare, loop.parent, children)


def _rare_blocks(flow: ControlFlow, loop: Loop, samples: Sequence[int]) -> set[int]:
    counts = {block: sum(samples[index] for index in flow.blocks[block]) for block in loop.own_blocks}
    if len(loop.blocks) == 1 or sum(counts.values()) < _FEWEST_SAMPLES:
        return set()
    sampled = flow.instructions_of({block for block, count in counts.items() if count})
    usual_count = sum(counts.values()) / len(sampled)
    warm = {
        block
        for block in loop.blocks
        if _samples_caused_by(flow, block, samples) > _COLD_BELOW * usual_count * len(flow.blocks[block])
    }
    usual = _with_ways_between(flow, loop, warm)
    for child in loop.children:
        if child.blocks & usual:
            usual |= child.blocks

    # One load that misses the cache can take nearly all samples, and says nothing of what the others should get.
    spread_count = (sum(counts.values()) - max(samples[index] for index in sampled)) / len(sampled)
    rare: set[int] = set()
    for detour in nx.weakly_connected_components(flow.graph.subgraph(loop.blocks - usual)):
        missing = spread_count * len(flow.instructions_of(detour))
        if missing >= _FEWEST_MISSING_SAMPLES or any(_has_call(flow, block) for block in detour):
            rare |= detour
    return rare


def _samples_caused_by(flow: ControlFlow, block: int, samples: Sequence[int]) -> int:
    """A sample lands on the instruction after the one that took the time, which may be in the next block."""
    indices = flow.blocks[block]
    count = sum(samples[index] for index in indices)
    runs_on = indices and flow.instructions[indices[-1]].flow == Flow.NEXT and indices.stop < len(samples)
    if runs_on and not _has_call(flow, block):
        count += samples[indices.stop]
    return count


def _with_ways_between(flow: ControlFlow, loop: Loop, warm: set[int]) -> set[int]:
    """An iteration must get from the header to each warm block, and from there to its end."""

    def length(block: int) -> int:
        if block in warm or block == _NEXT_ITERATION:
            return 0
        return len(flow.blocks[block]) + (_CALL_LENGTH if _has_call(flow, block) else 0)

    graph: nx.DiGraph[int] = nx.DiGraph()
    for block in loop.blocks:
        for successor in loop.blocks.intersection(flow.graph.successors(block)):
            target = _NEXT_ITERATION if successor == loop.header else successor
            graph.add_edge(block, target, weight=length(target))
    ways_there = nx.single_source_dijkstra_path(graph, loop.header)
    ways_on = nx.single_source_dijkstra_path(graph.reverse(copy=False), _NEXT_ITERATION)
    usual: set[int] = set()
    for block in warm | {loop.header}:
        usual.update(ways_there.get(block, ()), ways_on.get(block, ()))
    return usual - {_NEXT_ITERATION}


def _has_call(flow: ControlFlow, block: int) -> bool:
    return any(flow.instructions[index].kind == Kind.CALL for index in flow.blocks[block])
