"""Finds the loops of a function in its control flow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import networkx as nx

from tracetune.binaries.instruction import Flow, Instruction
from tracetune.traces.codes import InstructionKind

# A block is named by the index of its first instruction. A jump table is a block without any, with a negative name.
_UNREAD_TABLE = -1
# An interpreter whose cases jump to each other would otherwise have a level for each of them.
_DEEPEST_NESTING = 24


@dataclass(eq=False)
class Loop:
    header: int  # the block that every iteration begins with
    blocks: set[int]  # with those of the loops inside
    latches: set[int]  # the blocks that jump back to the header
    parent: "Loop | None" = None
    children: list["Loop"] = field(default_factory=list)

    @property
    def own_blocks(self) -> set[int]:
        return self.blocks.difference(*(child.blocks for child in self.children))


class ControlFlow:
    def __init__(self, instructions: Sequence[Instruction], cases: Mapping[int, tuple[int, ...]] | None = None) -> None:
        """`cases` has the addresses that an indirect jump may lead to, by the jump's index."""
        self._cases = cases or {}
        self.instructions = instructions
        self._index_at = {instruction.address: index for index, instruction in enumerate(instructions)}
        starts = self._block_starts()
        self.blocks = {start: range(start, stop) for start, stop in pairwise([*starts, len(instructions)])}
        self._tables = {targets: _UNREAD_TABLE - 1 - number for number, targets in enumerate(self._cases.values())}
        self.blocks.update(dict.fromkeys([_UNREAD_TABLE, *self._tables.values()], range(0)))
        self.graph = self._graph()
        self.loops = self._loops()  # parents first

    def instructions_of(self, blocks: set[int]) -> list[int]:
        return [index for block in sorted(blocks) for index in self.blocks[block]]

    def in_running_order(self, loop: Loop) -> list[int]:
        """The loop's blocks, each after those that lead to it in one iteration."""
        return list(nx.dfs_postorder_nodes(self.graph.subgraph(loop.blocks), loop.header))[::-1]

    def _block_starts(self) -> list[int]:
        starts = {0}
        starts.update(self._index_at[target] for targets in set(self._cases.values()) for target in targets)
        for index, instruction in enumerate(self.instructions):
            if instruction.flow == Flow.NEXT:
                continue
            starts.add(index + 1)
            if instruction.target in self._index_at:
                starts.add(self._index_at[instruction.target])
        return sorted(starts - {len(self.instructions)})

    def _graph(self) -> "nx.DiGraph[int]":
        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from(self.blocks)
        for block, indices in self.blocks.items():
            if not indices:
                continue
            last = self.instructions[indices[-1]]
            if last.flow in (Flow.NEXT, Flow.CONDITIONAL) and indices.stop in self.blocks:
                graph.add_edge(block, indices.stop)
            if last.flow in (Flow.JUMP, Flow.CONDITIONAL) and last.target in self._index_at:
                graph.add_edge(block, self._index_at[last.target])
            if last.flow == Flow.INDIRECT:
                graph.add_edge(block, self._tables.get(self._cases.get(indices[-1], ()), _UNREAD_TABLE))
        for targets, table in self._tables.items():
            graph.add_edges_from((table, self._index_at[target]) for target in targets)

        graph.remove_nodes_from([block for block in _without_a_way_in(graph) if self._is_padding(block)])
        if graph.in_degree(_UNREAD_TABLE):
            graph.add_edges_from((_UNREAD_TABLE, block) for block in _without_a_way_in(graph))
        return graph

    def _is_padding(self, block: int) -> bool:
        return all(self.instructions[index].kind == InstructionKind.OTHER for index in self.blocks[block])

    def _loops(self) -> list[Loop]:
        """A loop is a set of blocks that all lead to each other. Those that still do without its header are inside.

        Unlike a search for dominators, this also finds the loops that are entered in several places, and those that
        only an exception leads to.
        """
        arrival: dict[int, int] = {}
        for entry in (0, *_without_a_way_in(self.graph), *self.graph):
            self._note_arrivals(entry, arrival)
        loops = self._loops_among(set(self.graph), None, arrival, depth=0)
        return sorted(loops, key=lambda loop: (-len(loop.blocks), loop.header))

    def _note_arrivals(self, entry: int, arrival: dict[int, int]) -> None:
        """Numbers the blocks in the order of a depth-first search."""
        pending = [entry]
        while pending:
            block = pending.pop()
            if block not in arrival:
                arrival[block] = len(arrival)
                pending.extend(self.graph.successors(block))

    def _loops_among(self, blocks: set[int], parent: Loop | None, arrival: dict[int, int], depth: int) -> list[Loop]:
        edges = [(block, to) for block in sorted(blocks) for to in self.graph.successors(block) if to in blocks]
        loops = []
        for members in nx.strongly_connected_components(nx.DiGraph(edges)):
            header = min(members, key=arrival.__getitem__)
            latches = members.intersection(self.graph.predecessors(header))
            if not latches:
                continue
            loop = Loop(header, members, latches, parent)
            if parent:
                parent.children.append(loop)
            loops.append(loop)
            if depth < _DEEPEST_NESTING:
                loops += self._loops_among(members - {header}, loop, arrival, depth + 1)
        return loops


def _without_a_way_in(graph: "nx.DiGraph[int]") -> list[int]:
    """Padding, the handlers of exceptions, and the cases of a jump table that could not be read."""
    return [block for block in graph if block > 0 and not graph.in_degree(block)]
