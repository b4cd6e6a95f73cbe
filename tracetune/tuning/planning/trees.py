"""Learns a decision tree for each kind of choice, and writes the trees as a header that needs no search.

A tree predicts what an option loses against the best one, and the valid option with the least loss is taken. So no
size, however unlike those that were searched, can get an option that is not valid.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tracetune.basics.units import counted
from tracetune.recorder.building import INCLUDE, c_string
from tracetune.tuning.dispatch.features import C_HELPERS, Feature, features_of
from tracetune.tuning.dispatch.writing import for_comment, indented
from tracetune.tuning.planning.graph import Choice, Graph

_HELPER_PREFIX = "tracetune_"
_MOST_LEAVES = 64
_EXAMPLES_IN_A_LEAF = 4  # at least, once there are hundreds
_LARGEST_LOSS = 1.0  # how much slower still an option is does not matter
_NEGLIGIBLE_ERROR = 1e-4
_WORTH_AN_EXCEPTION = 1.02
_INTRODUCTION = """\
/* The choices of {program}, learnt by tracetune on {machine}.
 * Save it as tracetune_choice.h among the library's headers. The library then needs no search and no tracetune.
 */
#ifndef TRACETUNE_CHOICE_H
#define TRACETUNE_CHOICE_H

#include <string.h>"""
_CHOOSE = """\
/* A choice that the search never met gets its first option. */
static inline long tracetune_choose(const char *name, const long *features, int feature_count, const long *options,
                                    int count) {{
    (void)name, (void)features, (void)feature_count;
    if (count < 1) __builtin_trap();
    long best = options[0];
    double least = TRACETUNE_NEVER;
    for (int index = 0; index < count; index++) {{
        double loss = TRACETUNE_NEVER;
{cases}
        if (loss < least) least = loss, best = options[index];
    }}
    return best;
}}

#define TRACETUNE_CHOOSE(name, options, count, ...) \\
    __extension__({{ \\
        _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \\"-Wnarrowing\\"") \\
        const long tracetune_features[] = {{__VA_ARGS__}}; \\
        _Pragma("GCC diagnostic pop") \\
        int tracetune_feature_count = (int)(sizeof tracetune_features / sizeof *tracetune_features); \\
        tracetune_choose(#name, tracetune_features, tracetune_feature_count, options, count); \\
    }})

#endif
"""
_SPECIAL_LOSSES = """\
/* Each function gives the percentage that an option is expected to lose against the best one, or one of these. */
enum { TRACETUNE_BEST = -1, TRACETUNE_UNTRIED = 1000, TRACETUNE_FAILED, TRACETUNE_NEVER };"""


class _Split(NamedTuple):
    feature: Feature
    at_most: int
    yes: "_Node"
    no: "_Node"


_Node = _Split | float  # a leaf is a loss, in percent


@dataclass(frozen=True)
class Tree:
    name: str
    feature_names: tuple[str, ...]
    trusted: list[int]  # the options that were tried and never went wrong
    failed: list[int]
    example_count: int
    root: _Node = 0.0
    exceptions: tuple[tuple[tuple[int, ...], int], ...] = ()  # the features and the option, where the search did better

    @property
    def c_name(self) -> str:
        return re.sub(r"\W", "_", f"tracetune_loss_{self.name}_{len(self.feature_names)}", flags=re.ASCII)

    @property
    def option_name(self) -> str:
        return "tracetune_option" if "option" in self.feature_names else "option"

    def values(self, features: tuple[int, ...], option: int) -> dict[str, float]:
        """What the tree may test. A feature over the option is the size of a part, where a choice divides a problem."""
        own = dict(zip(self.feature_names, features, strict=True))
        divides = min(self.trusted) > 0
        parts = {f"{name} / {self.option_name}": int(value / option) for name, value in own.items() if divides}
        return {**own, self.option_name: option, **parts}

    def loss(self, features: tuple[int, ...], option: int) -> float:
        values = self.values(features, option)
        node = self.root
        while isinstance(node, _Split):
            node = node.yes if node.feature.value(values) <= node.at_most else node.no
        return node

    def text(self) -> str:
        def branch(split: _Split, lines: list[str]) -> list[str]:
            heading = f"if {split.feature.expression()} <= {split.at_most}:"
            return [f"{heading} {lines[0]}"] if len(lines) == 1 else [heading, *indented(lines)]

        heading = f"{self.name}({', '.join(self.feature_names)}), from {counted(self.example_count, 'sub-problem')}"
        if self.exceptions:
            heading += f", with {counted(len(self.exceptions), 'exception')}"
        return "\n".join([heading, *indented(_lines(self.root, "it loses {:.1f}%".format, branch))])

    def c_function(self) -> str:
        def branch(split: _Split, lines: list[str]) -> list[str]:
            heading = f"if ({split.feature.expression(_HELPER_PREFIX)} <= {split.at_most})"
            return [f"{heading} {lines[0]}"] if len(lines) == 1 else [f"{heading} {{", *indented(lines), "}"]

        option = self.option_name
        names = (*self.feature_names, option)
        body = [", ".join(f"(void){name}" for name in names) + ";", f"switch ({option}) {{"]
        for options, statement in ((self.trusted, "break;"), (self.failed, "return TRACETUNE_FAILED;")):
            if options:
                body.append(" ".join([*(f"case {each}:" for each in options), statement]))
        body += ["default: return TRACETUNE_UNTRIED;", "}"]
        for features, best in self.exceptions:
            test = " && ".join(f"{name} == {value}" for name, value in zip(names, (*features, best), strict=True))
            body.append(f"if ({test}) return TRACETUNE_BEST;")
        body += _lines(self.root, "return {:.1f};".format, branch)
        signature = f"static inline double {self.c_name}({', '.join(f'long {name}' for name in names)})"
        return "\n".join([f"{signature} {{", *indented(body), "}"])


def _lines(node: _Node, leaf: Callable[[float], str], branch: Callable[[_Split, list[str]], list[str]]) -> list[str]:
    """Every branch ends in a leaf, so what follows an `if` is its else."""
    if isinstance(node, _Split):
        return [*branch(node, _lines(node.yes, leaf, branch)), *_lines(node.no, leaf, branch)]
    return [leaf(node)]


def learn_trees(graph: Graph) -> list[Tree]:
    choices_by_kind: dict[tuple[str, int], list[Choice]] = defaultdict(list)
    for choice, node in graph.nodes.items():
        if min(node.costs.values(), default=math.inf) < math.inf:
            choices_by_kind[choice.name, len(choice.features)].append(choice)
    return [_learn_tree(graph, choices) for choices in choices_by_kind.values()]


def _learn_tree(graph: Graph, choices: list[Choice]) -> Tree:
    """An option that has gone wrong anywhere is taken only where no other is valid."""
    measured = {choice.features: graph.nodes[choice].costs for choice in sorted(choices)}
    failed = {option for costs in measured.values() for option, cost in costs.items() if cost == math.inf}
    worked = {option for costs in measured.values() for option, cost in costs.items() if cost < math.inf}
    trusted = worked - failed or worked
    names = graph.nodes[choices[0]].feature_names
    tree = Tree(choices[0].name, names, sorted(trusted), sorted(failed - trusted), len(choices))

    examples = {}
    for features, costs in measured.items():
        if usable := {option: cost for option, cost in costs.items() if option in trusted and cost < math.inf}:
            examples[features] = usable
    tree = replace(tree, root=_fitted(tree, examples))
    exceptions = []
    for features, costs in examples.items():
        losses = {option: tree.loss(features, option) for option in costs}
        favourites = [option for option in costs if losses[option] == min(losses.values())]
        if max(costs[option] for option in favourites) > _WORTH_AN_EXCEPTION * min(costs.values()):
            exceptions.append((features, min(costs, key=costs.__getitem__)))
    return replace(tree, exceptions=tuple(exceptions))


def _fitted(tree: Tree, examples: Mapping[tuple[int, ...], Mapping[int, float]]) -> _Node:
    """Where only one option was tried, nothing is known of its loss."""
    compared = {features: costs for features, costs in examples.items() if len(costs) > 1}
    if not compared:
        return 0.0
    inputs = [tree.values(features, option) for features, costs in compared.items() for option in costs]
    losses = [cost / min(costs.values()) - 1 for costs in compared.values() for cost in costs.values()]
    tested = features_of(inputs)
    model = DecisionTreeRegressor(
        criterion="absolute_error",  # a leaf is then a median, which one disturbed run does not move
        max_leaf_nodes=_MOST_LEAVES,
        min_samples_leaf=min(1 + len(inputs) // 100, _EXAMPLES_IN_A_LEAF),
        min_impurity_decrease=_NEGLIGIBLE_ERROR,
        random_state=0,
    )
    model.fit([[feature.value(values) for feature in tested] for values in inputs], np.minimum(losses, _LARGEST_LOSS))

    def converted(index: int) -> _Node:
        nodes = model.tree_
        if nodes.children_left[index] < 0:
            return round(100 * float(nodes.value[index].item()), 1)
        yes, no = converted(nodes.children_left[index]), converted(nodes.children_right[index])
        return _Split(tested[nodes.feature[index]], math.floor(nodes.threshold[index]), yes, no)

    return converted(0)


def header_of(trees: list[Tree], program: str, machine: str) -> str:
    functions = [tree.c_function() for tree in trees]
    helpers = [
        code.replace("NAME_", _HELPER_PREFIX)
        for name, code in C_HELPERS.items()
        if any(f"{_HELPER_PREFIX}{name}(" in function for function in functions)
    ]
    introduction = _INTRODUCTION.format(program=for_comment(program), machine=for_comment(machine))
    timing = (INCLUDE / "tracetune_measure.h").read_text().strip()  # the library's driver may use it
    choose = _CHOOSE.format(cases="\n".join(indented(indented(list(_cases(trees))))))
    return "\n\n".join([introduction, _SPECIAL_LOSSES, *helpers, *functions, timing, choose])


def _cases(trees: list[Tree]) -> Iterator[str]:
    for tree in trees:
        count = len(tree.feature_names)
        features = ", ".join(f"features[{index}]" for index in range(count))
        yield f'if (feature_count == {count} && !strcmp(name, "{c_string(tree.name)}"))'
        yield f"    loss = {tree.c_name}({features}, options[index]);"
