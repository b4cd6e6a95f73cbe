"""Learns a decision tree for each kind of choice, and writes the trees as a header that needs no search.

A leaf ranks the options, and the first that is valid wins. So no size, however unlike those that were searched, can
get an option that is not.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.recorder.building import INCLUDE, c_string
from tracetune.tuning.dispatch import dispatcher
from tracetune.tuning.dispatch.decision_tree import fit_ranking_tree
from tracetune.tuning.dispatch.features import C_HELPERS
from tracetune.tuning.dispatch.survey import Survey, Version
from tracetune.tuning.dispatch.writing import for_comment, indented
from tracetune.tuning.experiments.constraints import Constraint
from tracetune.tuning.planning.graph import Choice, Graph

_VALID = "tracetune_valid_"  # begins a feature that says whether an option is
_HELPER_PREFIX = "tracetune_"
_LONGEST_SHOWN_RANKING = 4
_INTRODUCTION = """\
/* The choices of {program}, learnt by tracetune on {machine}.
 * Save it as tracetune_choice.h among the library's headers. The library then needs no search and no tracetune.
 */
#ifndef TRACETUNE_CHOICE_H
#define TRACETUNE_CHOICE_H

#include <string.h>"""
_FIRST_VALID = """\
static inline long tracetune_first_valid(const long *ranking, int ranked, const long *options, int count) {
    for (int rank = 0; rank < ranked; rank++)
        for (int index = 0; index < count; index++)
            if (options[index] == ranking[rank]) return options[index];
    return options[0];
}

#define TRACETUNE_RANKING(...) \\
    __extension__({ \\
        static const long tracetune_ranking[] = {__VA_ARGS__}; \\
        int tracetune_ranked = (int)(sizeof tracetune_ranking / sizeof *tracetune_ranking); \\
        tracetune_first_valid(tracetune_ranking, tracetune_ranked, tracetune_options, tracetune_count); \\
    })"""
_CHOOSE = """\
/* A choice that the search never met gets its first option. */
static inline long tracetune_choose(const char *name, const long *features, int feature_count, const long *options,
                                    int count) {{
    (void)name, (void)features, (void)feature_count, (void)count;
{cases}
    return options[0];
}}

#define TRACETUNE_CHOOSE(name, options, count, ...) \\
    __extension__({{ \\
        const long tracetune_features[] = {{__VA_ARGS__}}; \\
        int tracetune_feature_count = (int)(sizeof tracetune_features / sizeof *tracetune_features); \\
        tracetune_choose(#name, tracetune_features, tracetune_feature_count, options, count); \\
    }})

#endif
"""


@dataclass(frozen=True)
class Tree:
    name: str
    feature_names: tuple[str, ...]
    options: list[int]  # a version of the tree is an index into these
    root: dispatcher.Node
    example_count: int

    @property
    def c_name(self) -> str:
        return re.sub(r"\W", "_", f"tracetune_tree_{self.name}_{len(self.feature_names)}", flags=re.ASCII)

    def text(self) -> str:
        def leaf(ranking: list[int]) -> str:
            more = ", …" if len(ranking) > _LONGEST_SHOWN_RANKING else ""
            return ", or else ".join(map(str, ranking[:_LONGEST_SHOWN_RANKING])) + more

        def branch(split: dispatcher.Split, lines: list[str]) -> list[str]:
            heading = f"if {split.feature.expression()} <= {split.at_most:.15g}:"
            return [f"{heading} {lines[0]}"] if len(lines) == 1 else [heading, *indented(lines)]

        heading = f"{self.name}({', '.join(self.feature_names)}), from {self.example_count} sub-problems:"
        return "\n".join([heading, *indented(self._lines(self.root, leaf, branch))])

    def c_function(self) -> str:
        def leaf(ranking: list[int]) -> str:
            return f"return TRACETUNE_RANKING({', '.join(map(str, ranking))});"

        def branch(split: dispatcher.Split, lines: list[str]) -> list[str]:
            heading = f"if ({split.feature.expression(_HELPER_PREFIX)} <= {split.at_most:.15g})"
            return [f"{heading} {lines[0]}"] if len(lines) == 1 else [f"{heading} {{", *indented(lines), "}"]

        features = ", ".join(f"long {name}" for name in self.feature_names)
        signature = f"static inline long {self.c_name}(const long *tracetune_options, int tracetune_count, {features})"
        unused = ", ".join(f"(void){name}" for name in self.feature_names) + ";"
        return "\n".join([f"{signature} {{", *indented([unused, *self._lines(self.root, leaf, branch)]), "}"])

    def _lines(
        self,
        node: dispatcher.Node,
        leaf: Callable[[list[int]], str],
        branch: Callable[[dispatcher.Split, list[str]], list[str]],
    ) -> list[str]:
        """Every branch ends in a leaf, so what follows an `if` is its else."""
        if isinstance(node, dispatcher.Split):
            return [*branch(node, self._lines(node.yes, leaf, branch)), *self._lines(node.no, leaf, branch)]
        ranking = []
        while isinstance(node, dispatcher.Guard):
            ranking.append(self.options[node.version])
            node = node.no
        return [leaf(ranking)]


def learn_trees(graph: Graph) -> list[Tree]:
    examples: dict[tuple[str, int], list[Choice]] = defaultdict(list)
    for choice, node in graph.nodes.items():
        if min(node.costs.values(), default=math.inf) < math.inf:
            examples[choice.name, len(choice.features)].append(choice)
    return [_learn_tree(graph, choices) for choices in examples.values()]


def _learn_tree(graph: Graph, choices: list[Choice]) -> Tree:
    """An option that has gone wrong anywhere is in no ranking."""
    nodes = [graph.nodes[choice] for choice in choices]
    failed = {option for node in nodes for option, cost in node.costs.items() if cost == math.inf}
    tried = {option for node in nodes for option in node.costs}
    options = sorted(tried - failed or tried)
    names = nodes[0].feature_names
    versions = [
        Version(0, str(option), [], {}, [Constraint(f"{_VALID}{index}")]) for index, option in enumerate(options)
    ]
    inputs = [
        dict(zip(names, map(float, choice.features), strict=True))
        | {f"{_VALID}{index}": float(option in node.costs) for index, option in enumerate(options)}
        for choice, node in zip(choices, nodes, strict=True)
    ]
    seconds = np.array([[node.costs.get(option, math.inf) for option in options] for node in nodes])
    survey = Survey(versions, inputs, seconds)
    survey = survey.part(np.flatnonzero(np.isfinite(seconds).any(axis=1)))
    return Tree(choices[0].name, names, options, fit_ranking_tree(survey, names), len(survey.inputs))


def header_of(trees: list[Tree], program: str, machine: str) -> str:
    functions = [tree.c_function() for tree in trees]
    helpers = [
        code.replace("NAME_", _HELPER_PREFIX)
        for name, code in C_HELPERS.items()
        if any(f"{_HELPER_PREFIX}{name}(" in function for function in functions)
    ]
    introduction = _INTRODUCTION.format(program=for_comment(program), machine=for_comment(machine))
    timing = (INCLUDE / "tracetune_measure.h").read_text().strip()  # the library's driver may use it
    choose = _CHOOSE.format(cases="\n".join(indented(list(_cases(trees)))))
    return "\n\n".join([introduction, _FIRST_VALID, *helpers, *functions, timing, choose])


def _cases(trees: list[Tree]) -> Iterator[str]:
    for tree in trees:
        count = len(tree.feature_names)
        features = ", ".join(f"features[{index}]" for index in range(count))
        yield f'if (feature_count == {count} && !strcmp(name, "{c_string(tree.name)}"))'
        yield f"    return {tree.c_name}(options, count, {features});"
