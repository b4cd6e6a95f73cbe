"""A call tree that grows while events are read. One node stands for a whole call stack.

The tree lives in plain arrays, so that kernels can add to it. A hash table with chaining finds a node's children.
"""

import numpy as np

from tracetune.basics.arrays import I32, I64, Array, GridI32, OutGridI32, OutI32, OutI64, offsets_of
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.codes import ROOT, Activity, BuiltIn
from tracetune.traces.tables import Paths

# The columns of the two-dimensional arrays that the kernels work on:
PARENT, REGION, NAME, ACTIVITY, NEXT_IN_BUCKET = range(5)  # a node
REGION_NAME, REGION_ACTIVITY = range(2)  # a region, as `Definitions.region_traits` gives it
_BASE, _COPY = range(2)  # what a graft remembers of a node: its copy, and the base that it was copied under

_BUCKETS = 1 << 18


class GrowingTree:
    def __init__(self) -> None:
        self.nodes = np.zeros((1024, 5), np.int32)
        self.nodes[ROOT] = (-1, BuiltIn.OUTSIDE, BuiltIn.OUTSIDE, Activity.AS_OUTSIDE, 0)
        self.buckets = np.zeros(_BUCKETS, np.int32)
        self.size = np.ones(1, np.int64)  # an array, so that a kernel can change it

    def make_room(self, extra: int) -> None:
        """A kernel cannot allocate, so its caller makes room for the most nodes that it may add."""
        size = int(self.size[0])
        if size + extra > len(self.nodes):
            nodes = np.empty((2 * (size + extra), 5), np.int32)
            nodes[:size] = self.nodes[:size]
            self.nodes = nodes

    def used_nodes(self) -> Array:
        return self.nodes[: self.size[0]].copy()

    def shrink(self) -> None:
        """Frees all but the nodes. It cannot grow afterwards."""
        self.nodes = self.used_nodes()
        self.buckets = np.zeros(0, np.int32)

    def in_pre_order(self, region_names: list[str]) -> tuple[Paths, Array]:
        """Returns the tree as call paths in pre-order, with siblings sorted by name, and the path of each node."""
        nodes = self.used_nodes()
        count = len(nodes)
        alphabetical_rank = np.argsort(sorted(range(len(region_names)), key=region_names.__getitem__))
        children = (np.lexsort((alphabetical_rank[nodes[1:, REGION]], nodes[1:, PARENT])) + 1).tolist()
        first_child = offsets_of(np.bincount(nodes[1:, PARENT], minlength=count)).tolist()
        parent = nodes[:, PARENT].tolist()

        # A parent always has a lower id than its children, so one pass up and one pass down are enough.
        subtree_size = [1] * count
        for node in range(count - 1, 0, -1):
            subtree_size[parent[node]] += subtree_size[node]
        path = [0] * count
        depth = [0] * count
        for node in range(count):
            next_path = path[node] + 1
            for child_node in children[first_child[node] : first_child[node + 1]]:
                path[child_node] = next_path
                depth[child_node] = depth[node] + 1
                next_path += subtree_size[child_node]

        path_of_node = np.array(path, np.int32)
        parent_path = path_of_node[nodes[:, PARENT]]
        parent_path[ROOT] = -1
        subtree_end = path_of_node + subtree_size
        by_node = Paths.of(parent=parent_path, region=nodes[:, REGION], depth=depth, subtree_end=subtree_end)
        return by_node.take(np.argsort(path_of_node)), path_of_node


class Graft:
    """Copies nodes from one tree into another, with their ancestors, as they are asked for."""

    def __init__(self, source: Array, target: GrowingTree, regions: Array) -> None:
        self._source = np.require(source, requirements=["C", "A"])  # from a cluster it may arrive unaligned
        self._target = target
        self._regions = regions
        self._memo = np.full((len(source), 2), -1, np.int32)
        self._chain = np.empty(len(source), np.int32)

    def __call__(self, nodes: Array, base_starts: Array | None = None, bases: Array | None = None) -> Array:
        """Returns the target's id for each node.

        A worker's paths hang under the placeholder INHERITED. From position base_starts[k] of `nodes` on, the
        placeholder stands for the target's node bases[k].
        """
        if base_starts is None or bases is None:
            base_starts = np.zeros(0, np.int64)
            bases = np.zeros(0, np.int32)
        grafted = np.empty(len(nodes), np.int32)
        tree = self._target
        done = 0
        while done < len(nodes):
            tree.make_room(2 * len(self._source))
            done = _graft(
                self._source, self._regions, nodes, done, base_starts, bases,
                self._memo, self._chain, tree.nodes, tree.buckets, tree.size, grafted,
            )  # fmt: skip
        return grafted


@helper
def _is_library(activity: int) -> bool:
    """Whether this is the activity of a library such as MPI, which keeps the time in which it sleeps or spins."""
    is_own_code = activity == Activity.USEFUL or activity == Activity.AS_OUTSIDE
    return not (is_own_code or activity == Activity.BLOCKED or activity == Activity.SPIN)


@helper
def child(nodes: Array, buckets: Array, size: Array, regions: Array, parent: int, region: int) -> int:
    """Returns the node for `region` under `parent`, and adds it if it is new. Regions of one name share a node."""
    name = regions[region, REGION_NAME]
    bucket = (parent * 40503 + name * 2654435761) & (_BUCKETS - 1)
    node: int = buckets[bucket]
    while node != ROOT:
        if nodes[node, PARENT] == parent and nodes[node, NAME] == name:
            return node
        node = nodes[node, NEXT_IN_BUCKET]

    activity = regions[region, REGION_ACTIVITY]
    of_caller = nodes[parent, ACTIVITY]
    if activity == Activity.AS_CALLER:
        activity = Activity.USEFUL.value if of_caller == Activity.AS_OUTSIDE else of_caller
    elif activity == Activity.IO and (of_caller == Activity.MPI or of_caller == Activity.MPI_IO):
        activity = Activity.MPI_IO.value
    elif (activity == Activity.BLOCKED or activity == Activity.SPIN) and _is_library(of_caller):
        activity = of_caller
    node = int(size[0])
    size[0] += 1
    nodes[node, PARENT] = parent
    nodes[node, REGION] = region
    nodes[node, NAME] = name
    nodes[node, ACTIVITY] = activity
    nodes[node, NEXT_IN_BUCKET] = buckets[bucket]
    buckets[bucket] = node
    return node


@kernel
def _graft(
    source: GridI32,
    regions: GridI32,
    wanted: I32,
    first: int,
    base_starts: I64,
    bases: I32,
    memo: OutGridI32,
    chain: OutI32,
    nodes: OutGridI32,
    buckets: OutI32,
    size: OutI64,
    grafted: OutI32,
) -> int:
    """Returns the position in `wanted` that it reached before the target needed more room."""
    base = ROOT
    next_base = 0
    for position in range(first, len(wanted)):
        while next_base < len(bases) and base_starts[next_base] <= position:
            base = bases[next_base]
            next_base += 1
        node = wanted[position]
        if memo[node, _BASE] == base:
            grafted[position] = memo[node, _COPY]
            continue
        if size[0] + len(source) > len(nodes):
            return position

        # Climb to the nearest ancestor whose copy is known, and note the way.
        length = 0
        while node != ROOT and memo[node, _BASE] != base and source[node, REGION] != BuiltIn.INHERITED:
            chain[length] = node
            length += 1
            node = source[node, PARENT]
        if memo[node, _BASE] != base:
            memo[node, _BASE] = base
            memo[node, _COPY] = ROOT if node == ROOT else base

        # Then copy the nodes on the way back down.
        copy = memo[node, _COPY]
        for link in range(length - 1, -1, -1):
            copy = child(nodes, buckets, size, regions, copy, source[chain[link], REGION])
            memo[chain[link], _BASE] = base
            memo[chain[link], _COPY] = copy
        grafted[position] = copy
    return len(wanted)
