"""Finds the loops of a function in its control flow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import networkx as nx

from tracetune.binaries.instruction import Flow, Instruction

# A block is named by the index of its first instruction. All indirect jumps lead through one block without any.
_JUMP_TABLE = -1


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
    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.instructions = instructions
        self._index_at = {instruction.address: index for index, instruction in enumerate(instructions)}
        starts = self._block_starts()
        self.blocks = {start: range(start, stop) for start, stop in pairwise([*starts, len(instructions)])}
        self.blocks[_JUMP_TABLE] = range(0)
        self.graph = self._graph()
        self.loops = self._loops()  # parents first

    def instructions_of(self, blocks: set[int]) -> list[int]:
        return [index for block in sorted(blocks) for index in self.blocks[block]]

    def in_running_order(self, loop: Loop) -> list[int]:
        """The loop's blocks, each after those that lead to it in one iteration."""
        return list(nx.dfs_postorder_nodes(self.graph.subgraph(loop.blocks), loop.header))[::-1]

    def _block_starts(self) -> list[int]:
        starts = {0}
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
                graph.add_edge(block, _JUMP_TABLE)

        # The tables of switch statements are not read. Their cases are the blocks that nothing else leads to.
        padding = [
            block for block in self.blocks if block > 0 and not graph.in_degree(block) and self._is_padding(block)
        ]
        graph.remove_nodes_from(padding)
        cases = [block for block in graph if block > 0 and not graph.in_degree(block)]
        graph.add_edges_from((_JUMP_TABLE, block) for block in cases)
        return graph

    def _is_padding(self, block: int) -> bool:
        return all("nop" in self.instructions[index].text for index in self.blocks[block])

    def _loops(self) -> list[Loop]:
        """A natural loop has an edge back to a block that dominates the edge's start."""
        dominators = nx.immediate_dominators(self.graph, 0) | {0: 0}
        by_header: dict[int, Loop] = {}
        for latch, header in self.graph.edges:
            if latch in dominators and _dominates(header, latch, dominators):
                loop = by_header.setdefault(header, Loop(header, {header}, set()))
                loop.latches.add(latch)
                self._add_blocks_leading_to(latch, loop, dominators)

        loops = sorted(by_header.values(), key=lambda loop: (-len(loop.blocks), loop.header))
        innermost: dict[int, Loop] = {}
        for loop in loops:
            loop.parent = innermost.get(loop.header)
            if loop.parent:
                loop.parent.children.append(loop)
            innermost.update(dict.fromkeys(loop.blocks, loop))
        return loops

    def _add_blocks_leading_to(self, latch: int, loop: Loop, reachable: dict[int, int]) -> None:
        pending = [latch]
        while pending:
            block = pending.pop()
            if block not in loop.blocks and block in reachable:
                loop.blocks.add(block)
                pending.extend(self.graph.predecessors(block))


def _dominates(header: int, block: int, dominators: dict[int, int]) -> bool:
    while block not in (header, 0):
        block = dominators[block]
    return block == header
