"""Advances each location's clock from link to link."""

import numpy as np

from tracetune.analyses.replay.links import NEED, POST
from tracetune.basics.arrays import F64, I64, U8, Array, OutF64, OutGridI64, OutI64
from tracetune.basics.kernels import kernel

_NEXT_NODE, _NEXT_BLOCKED, _RUNNABLE = range(3)
_NOBODY = -1


def advance(first: Array, kind: Array, group: Array, gap: Array, slack: Array, earliest: Array) -> Array:
    """When each node happens. Location i has the nodes from first[i] to first[i + 1].

    A node comes `gap` after the one before, not before `earliest`, and if it is a need, not more than `slack`
    before its group's last post.
    """
    groups = int(group.max(initial=0)) + 1
    pending = np.bincount(group[kind == POST], minlength=groups)
    at, blocked = np.zeros(len(kind)), np.full(groups, _NOBODY)
    state = np.empty((3, len(first) - 1), np.int64)
    _advance(first, kind, group, gap, slack, earliest, pending, np.full(groups, -np.inf), blocked, state, at)
    return at


@kernel
def _advance(
    first: I64,
    kind: U8,
    group: I64,
    gap: F64,
    slack: F64,
    earliest: F64,
    pending: OutI64,
    ready: OutF64,
    blocked: OutI64,
    state: OutGridI64,
    at: OutF64,
) -> None:
    runnable = unfinished = len(first) - 1
    for location in range(runnable):
        state[_NEXT_NODE, location], state[_RUNNABLE, location] = first[location], location
    while unfinished > 0:
        released = _NOBODY
        if runnable == 0:
            # Mismatched records can make a cycle. The need that is furthest behind then gives up on its posts.
            stuck = _NOBODY
            for location in range(len(first) - 1):
                node = state[_NEXT_NODE, location]
                if node < first[location + 1] and (stuck == _NOBODY or at[node] < at[stuck]):
                    stuck = node
            pending[group[stuck]] = 0
            released = group[stuck]
        else:
            runnable -= 1
            location = state[_RUNNABLE, runnable]
            node = state[_NEXT_NODE, location]
            while node < first[location + 1]:
                own = group[node]
                at[node] = max((at[node - 1] if node > first[location] else 0.0) + gap[node], earliest[node])
                if kind[node] == NEED and pending[own] > 0:
                    state[_NEXT_BLOCKED, location], blocked[own] = blocked[own], location
                    break
                if kind[node] == NEED:
                    at[node] = max(at[node], ready[own] - slack[node])
                node += 1
                if kind[node - 1] == POST:
                    ready[own] = max(ready[own], at[node - 1])
                    pending[own] -= 1
                    if pending[own] == 0 and blocked[own] != _NOBODY:
                        released, state[_RUNNABLE, runnable] = own, location
                        runnable += 1
                        break
            state[_NEXT_NODE, location] = node
            unfinished -= node == first[location + 1] and released == _NOBODY
        while released != _NOBODY and blocked[released] != _NOBODY:
            state[_RUNNABLE, runnable] = blocked[released]
            blocked[released] = state[_NEXT_BLOCKED, blocked[released]]
            runnable += 1
