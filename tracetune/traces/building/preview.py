"""Says what the groups that are being built hold so far. It only reads, so another thread may call it at any time."""

from collections import Counter

import numpy as np

from tracetune.basics.progress import Preview
from tracetune.traces.building.builder import GROUPS_AT_WORK
from tracetune.traces.building.call_tree import ACTIVITY, REGION
from tracetune.traces.codes import ROOT, Activity

_MOST_REGIONS = 8


def preview() -> Preview | None:
    groups = list(GROUPS_AT_WORK)
    if not groups:
        return None
    definitions = groups[0].definitions
    ticks: Counter[tuple[str, int]] = Counter()
    total = 0
    for group in groups:
        of_node = group.ticks_of_node.clip(0)
        of_node[ROOT : ROOT + 1] = 0
        total += int(of_node.sum())
        nodes = group.tree.nodes
        used = np.flatnonzero(of_node)
        keys, key_of_node = np.unique(nodes[used][:, [REGION, ACTIVITY]], axis=0, return_inverse=True)
        of_key = np.bincount(key_of_node.ravel(), of_node[used], len(keys))
        for key in np.argsort(-of_key)[: 10 * _MOST_REGIONS].tolist():
            region, activity = keys[key].tolist()
            shown_activity = Activity.IDLE if activity == Activity.AS_OUTSIDE else activity
            ticks[definitions.regions[region]["name"], int(shown_activity)] += int(of_key[key])
    facts = {
        "Format": definitions.format,
        "Producer": definitions.producer,
        "Processes": f"{len(definitions.processes):,}",
        "Locations": f"{len(definitions.locations):,}",
    }
    regions = [(name, activity, amount / total) for (name, activity), amount in ticks.most_common(_MOST_REGIONS)]
    return Preview({label: text for label, text in facts.items() if text}, regions)
