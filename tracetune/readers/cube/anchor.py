"""Defines the call tree and the locations that `anchor.xml` describes."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.stacks import EMPTY_STACK
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import LocationKind

_SHARED_ROOTS = ("THREADS", "TASKS", "KERNELS")  # Score-P's artificial roots, which do not stand for the program
_KINDS = {
    "gpu": LocationKind.ACCELERATOR,
    "accelerator stream": LocationKind.ACCELERATOR,
    "metric": LocationKind.METRIC,
}


@dataclass(frozen=True)
class CallTree:
    """Its nodes are numbered in the order of the XML, parents first."""

    parent: Array
    context: Array

    def by_families(self) -> Array:
        """The order in which an inclusive metric lists the nodes: a node's children come together."""
        children: list[list[int]] = [[] for _ in self.parent]
        for node, parent in enumerate(self.parent.tolist()):
            if parent >= 0:
                children[parent].append(node)
        order = []
        for node, parent in enumerate(self.parent.tolist()):
            order += [node, *children[node]] if parent < 0 else children[node]
        return np.array(order, int)


def text_of(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def define_call_tree(anchor: Element, definitions: Definitions) -> CallTree:
    regions = {region.get("id"): region for region in anchor.iterfind("program/region")}
    parents: list[int] = []
    contexts: list[int] = []
    pending = [(-1, node) for node in reversed(anchor.findall("program/cnode"))]
    while pending:
        parent, node = pending.pop()
        region = regions[node.get("calleeId")]
        if parent < 0 and _is_program(region):
            contexts.append(EMPTY_STACK)
        else:
            caller = contexts[parent] if parent >= 0 else EMPTY_STACK
            contexts.append(definitions.context(caller, _define_region(region, node, definitions)))
        pending += [(len(parents), child) for child in reversed(node.findall("cnode"))]
        parents.append(parent)
    return CallTree(np.array(parents, int), np.array(contexts, int))


def _is_program(region: Element) -> bool:
    is_artificial = (text_of(region, "paradigm"), text_of(region, "role")) == ("measurement", "artificial")
    return is_artificial and text_of(region, "name") not in _SHARED_ROOTS


def _define_region(region: Element, node: Element, definitions: Definitions) -> int:
    name = text_of(region, "name") or "(unnamed)"
    paradigm = text_of(region, "paradigm").replace("measurement", "measurement_system").replace("unknown", "")
    role = text_of(region, "role").replace(" ", "_").replace("/", "")
    activity = activity_of(name, paradigm, role)
    if parameters := [f"{each.get('parkey')}={each.get('parvalue')}" for each in node.iterfind("parameter")]:
        name += f" [{', '.join(parameters)}]"
    first_line, last_line = (max(int(region.get(end, 0)), 0) for end in ("begin", "end"))
    return definitions.region(
        name, activity, file=region.get("mod", ""), lines=(first_line, last_line), paradigm=paradigm, role=role
    )


def define_system(anchor: Element, definitions: Definitions) -> list[int]:
    """Returns the column of each of our locations in the metrics' values."""
    processes = []
    pending = [(-1, node) for node in reversed(anchor.findall("system/*")) if node.tag != "topologies"]
    while pending:
        parent, node = pending.pop()
        if node.tag in ("locationgroup", "process"):
            processes.append((parent, node))
        elif node.tag in ("systemtreenode", "machine", "node"):
            machine = definitions.machine(text_of(node, "name"), text_of(node, "class") or node.tag, parent)
            pending += [(machine, child) for child in reversed(node)]

    columns = []
    for machine, node in sorted(processes, key=lambda pair: _order_of_process(pair[1])):
        process = definitions.process(text_of(node, "name"), machine)
        for location in sorted([*node.iterfind("location"), *node.iterfind("thread")], key=_order_of_location):
            definitions.location(text_of(location, "name"), process, _order_of_location(location)[0])
            columns.append(int(location.attrib["Id"]))
    return columns


def _order_of_process(node: Element) -> tuple[bool, int]:
    return text_of(node, "type") not in ("process", ""), int(text_of(node, "rank") or 0)


def _order_of_location(node: Element) -> tuple[LocationKind, int]:
    return _KINDS.get(text_of(node, "type"), LocationKind.THREAD), int(text_of(node, "rank") or 0)
