"""A call tree that grows while events are read. A node's id stands for the whole stack."""

import numpy as np

from tracetune.basics.arrays import I32, I64, Array, GridI32, OutGridI32, OutI32, OutI64, offsets_of
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.codes import ROOT, Activity, BuiltIn
from tracetune.traces.tables import Paths

PARENT, REGION, NAME, ACTIVITY, NEXT_IN_BUCKET = range(5)
_BUCKETS = 1 << 18


class GrowingTree:
    def __init__(self) -> None:
        self.nodes = np.zeros((1024, 5), np.int32)
        self.nodes[ROOT] = (-1, BuiltIn.OUTSIDE, BuiltIn.OUTSIDE, Activity.AS_OUTSIDE, 0)
        self.buckets = np.zeros(_BUCKETS, np.int32)
        self.size = np.ones(1, np.int64)

    def make_room(self, extra: int) -> None:
        size = int(self.size[0])
        if size + extra > len(self.nodes):
            nodes = np.empty((2 * (size + extra), 5), np.int32)
            nodes[:size] = self.nodes[:size]
            self.nodes = nodes

    def used_nodes(self) -> Array:
        return self.nodes[: self.size[0]].copy()

    def in_pre_order(self, region_names: list[str]) -> tuple[Paths, Array]:
        """The tree with siblings sorted by name, and the path id that each node got."""
        nodes = self.used_nodes()
        count = len(nodes)
        rank = np.argsort(sorted(range(len(region_names)), key=region_names.__getitem__))
        by_parent = (np.lexsort((rank[nodes[1:, REGION]], nodes[1:, PARENT])) + 1).tolist()
        first_child = offsets_of(np.bincount(nodes[1:, PARENT], minlength=count)).tolist()
        parent = nodes[:, PARENT].tolist()
        # A parent is always older than its children, so one pass each way does.
        size = [1] * count
        for node in range(count - 1, 0, -1):
            size[parent[node]] += size[node]
        path, depth = [0] * count, [0] * count
        for node in range(count):
            free = path[node] + 1
            for child_node in by_parent[first_child[node] : first_child[node + 1]]:
                path[child_node], depth[child_node] = free, depth[node] + 1
                free += size[child_node]
        path_of_node = np.array(path, np.int32)
        parent_path = path_of_node[nodes[:, PARENT]]
        parent_path[ROOT] = -1
        paths = Paths.of(parent=parent_path, region=nodes[:, REGION], depth=depth, subtree_end=path_of_node + size)
        return paths.take(np.argsort(path_of_node)), path_of_node


class Graft:
    """Copies the nodes in use from one tree into another."""

    def __init__(self, source: Array, target: GrowingTree, regions: Array) -> None:
        self._source = source
        self._target = target
        self._regions = regions
        self._memo = np.full((len(source), 2), -1, np.int32)
        self._chain = np.empty(len(source), np.int32)

    def __call__(self, nodes: Array, base_starts: Array | None = None, bases: Array | None = None) -> Array:
        """The target's id for each node. From position base_starts[k] on, INHERITED stands for bases[k]."""
        if base_starts is None or bases is None:
            base_starts, bases = np.zeros(0, np.int64), np.zeros(0, np.int32)
        grafted = np.empty(len(nodes), np.int32)
        tree, done = self._target, 0
        while done < len(nodes):
            tree.make_room(2 * len(self._source))
            scratch, target = (self._memo, self._chain), (tree.nodes, tree.buckets, tree.size)
            done = _graft(self._source, self._regions, nodes, done, base_starts, bases, *scratch, *target, grafted)
        return grafted


@helper
def child(nodes: Array, buckets: Array, size: Array, regions: Array, parent: int, region: int) -> int:
    """The node for `region` under `parent`, added if it is new. Siblings differ by name."""
    name = regions[region, 0]
    bucket = (parent * 40503 + name * 2654435761) & (_BUCKETS - 1)
    node: int = buckets[bucket]
    while node != ROOT:
        if nodes[node, PARENT] == parent and nodes[node, NAME] == name:
            return node
        node = nodes[node, NEXT_IN_BUCKET]

    activity, callers = regions[region, 1], nodes[parent, ACTIVITY]
    if activity == Activity.AS_CALLER:
        activity = Activity.USEFUL.value if callers == Activity.AS_OUTSIDE else callers
    elif activity == Activity.IO and (callers == Activity.MPI or callers == Activity.MPI_IO):
        activity = Activity.MPI_IO.value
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
    """Returns how far it got before the target needed more room."""
    base, next_base = ROOT, 0
    for position in range(first, len(wanted)):
        while next_base < len(bases) and base_starts[next_base] <= position:
            base = bases[next_base]
            next_base += 1
        node = wanted[position]
        if memo[node, 0] == base:
            grafted[position] = memo[node, 1]
            continue
        if size[0] + len(source) > len(nodes):
            return position
        length = 0
        while node != ROOT and memo[node, 0] != base and source[node, REGION] != BuiltIn.INHERITED:
            chain[length] = node
            length += 1
            node = source[node, PARENT]
        if memo[node, 0] != base:
            memo[node, 0] = base
            memo[node, 1] = ROOT if node == ROOT else base
        copy = memo[node, 1]
        for link in range(length - 1, -1, -1):
            copy = child(nodes, buckets, size, regions, copy, source[chain[link], REGION])
            memo[chain[link], 0] = base
            memo[chain[link], 1] = copy
        grafted[position] = copy
    return len(wanted)
