"""Numbers a trace's slots: the combinations of location, call path and activity that a profile has values for.

In this file a *node* is a call path on one location, written as one integer: location × number of paths + path.
A slot's key is its node × ACTIVITIES + its activity.
"""

import numpy as np

from tracetune.basics.arrays import Array, distinct, ranges, run_starts
from tracetune.traces.codes import ACTIVITIES, ROOT, Activity, LocationKind
from tracetune.traces.tables import Locations, Paths, Slots


def make_slots(cell_keys: Array, cell_visits: Array, paths: Paths, locations: Locations) -> tuple[Slots, Array]:
    """Returns the slots, and the slot of each cell.

    Beside the slots that have cells, there are empty ones. A worker gets one for each path of its master, under which
    its idleness is charged. And every ancestor gets one, so that each inclusive value has a place.
    """
    keys_with_cells = distinct(cell_keys)
    nodes = distinct(keys_with_cells // ACTIVITIES)
    idle_nodes = _new_among(_masters_nodes_on_workers(nodes, len(paths), locations), nodes)
    ancestors = _missing_ancestors(_inserted(nodes, idle_nodes), paths)
    empty_keys = [added * ACTIVITIES + Activity.IDLE for added in (idle_nodes, *ancestors)]
    keys = np.sort(np.concatenate([keys_with_cells, *empty_keys]))

    slot_of_cell = np.searchsorted(keys, cell_keys)
    node, activity = np.divmod(keys, ACTIVITIES)
    # A slot counts as entered if its node has a visit, in whichever activity.
    node_index = np.cumsum(run_starts(node)) - 1
    node_is_entered = np.bincount(node_index[slot_of_cell], cell_visits, len(keys)) > 0
    location, path = np.divmod(node, len(paths))
    slots = Slots.of(location=location, path=path, activity=activity, entered=node_is_entered[node_index])
    return slots, slot_of_cell


def _masters_nodes_on_workers(nodes: Array, path_count: int, locations: Locations) -> Array:
    workers = np.flatnonzero((locations.kind == LocationKind.THREAD) & (locations.thread > 0))
    masters = workers - locations.thread[workers]
    first = np.searchsorted(nodes, masters * path_count)
    stop = np.searchsorted(nodes, (masters + 1) * path_count)
    masters_paths = nodes[ranges(first, stop)] % path_count
    on_workers: Array = np.repeat(workers, stop - first) * path_count + masters_paths
    return on_workers


def _missing_ancestors(nodes: Array, paths: Paths) -> list[Array]:
    """Climbs from all nodes at once, a generation a step, and returns the nodes that each step added."""
    generations = []
    frontier = nodes
    while len(frontier):
        location, path = np.divmod(frontier[frontier % len(paths) != ROOT], len(paths))
        frontier = _new_among(location * len(paths) + paths.parent[path], nodes)
        nodes = _inserted(nodes, frontier)
        generations.append(frontier)
    return generations


def _new_among(candidates: Array, sorted_nodes: Array) -> Array:
    """Returns the distinct candidates that are not among the nodes, sorted."""
    candidates = distinct(candidates)
    nearest = sorted_nodes.take(np.searchsorted(sorted_nodes, candidates), mode="clip")
    new: Array = candidates[nearest != candidates]
    return new


def _inserted(sorted_nodes: Array, new: Array) -> Array:
    return np.insert(sorted_nodes, np.searchsorted(sorted_nodes, new), new)
