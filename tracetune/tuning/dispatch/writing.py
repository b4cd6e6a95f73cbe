"""Writes a learned dispatcher as text for people, as a C header, and as JSON."""

import re
import shlex
from typing import Any

from tracetune.basics.units import counted
from tracetune.tuning.dispatch.dispatcher import NO_VERSION, Dispatcher, Guard, Node, Split
from tracetune.tuning.dispatch.features import C_HELPERS, features_of
from tracetune.tuning.results.database import Results

_INDENT = "    "


def headline(dispatcher: Dispatcher) -> str:
    versions = counted(len(dispatcher.used), "version")
    return f"{versions}, {dispatcher.cross_validated_loss:.1%} from the best in cross-validation"


def explanation(dispatcher: Dispatcher) -> str:
    survey = dispatcher.survey
    best_single = survey.versions[dispatcher.best_single]
    return (
        f"On the {len(survey.inputs)} measured inputs it loses {dispatcher.loss:.1%} against the best of "
        f"{len(survey.versions)} versions. The best single version, {best_single.label}, "
        f"loses {dispatcher.best_single_loss:.1%}."
    )


def summary(dispatcher: Dispatcher, results: Results) -> dict[str, Any]:
    """Returns what `learn` prints as JSON."""
    versions = dispatcher.survey.versions
    return {
        "id": results.id,
        "versions": [{"label": versions[index].label, "flags": versions[index].flags} for index in dispatcher.used],
        "loss": dispatcher.loss,
        "cross_validated_loss": dispatcher.cross_validated_loss,
        "best_single": versions[dispatcher.best_single].label,
        "best_single_loss": dispatcher.best_single_loss,
        "tree": as_text(dispatcher),
        "c": as_c(dispatcher, results.experiment.name.removesuffix("-sizes"), results.facts["machine"]),
        "notes": results.facts["notes"],
    }


def as_text(dispatcher: Dispatcher) -> str:
    return "\n".join(_text_lines(dispatcher, dispatcher.root))


def _text_lines(dispatcher: Dispatcher, node: Node) -> list[str]:
    """Every branch ends in a leaf, so what follows an `if` is its else."""
    if isinstance(node, int):
        label = "no version" if node == NO_VERSION else dispatcher.survey.versions[node].label
        return [f"use {label}"]
    condition, yes = _branch(dispatcher, node, helper_prefix="")
    yes_lines = _text_lines(dispatcher, yes)
    no_lines = _text_lines(dispatcher, node.no)
    if len(yes_lines) == 1:
        return [f"if {condition}: {yes_lines[0]}", *no_lines]
    return [f"if {condition}:", *indented(yes_lines), *no_lines]


def as_c(dispatcher: Dispatcher, program: str, machine: str) -> str:
    """Returns a header with the function `PROGRAM_version` and the macro `PROGRAM_CHOOSE`."""
    name = re.sub(r"\W|^(?=\d)", "_", program, flags=re.ASCII)  # as a C identifier
    body = "\n".join(indented(_c_lines(dispatcher, dispatcher.root, name)))
    parts = [_c_introduction(dispatcher, name, machine)]
    for helper, code in C_HELPERS.items():
        if f"{name}_{helper}(" in body:
            parts.append(code.replace("NAME", name))
    parts.append(_c_function(dispatcher, name, body))
    parts.append(_c_macro(dispatcher, name))
    return "\n\n".join(parts) + "\n"


def _c_introduction(dispatcher: Dispatcher, name: str, machine: str) -> str:
    lines = [
        f"/* Chooses a version of {name}. Learned by tracetune on {for_comment(machine)}.",
        f" * In cross-validation it lost {dispatcher.cross_validated_loss:.1%} against the best version of each input.",
        " *",
    ]
    for number, index in enumerate(dispatcher.used):
        version = dispatcher.survey.versions[index]
        flags = shlex.join(version.flags)
        lines.append(f" *   {number}: {for_comment(version.label)}; built with {for_comment(flags)}")
    lines.append(" */")
    return "\n".join(lines)


def _c_function(dispatcher: Dispatcher, name: str, body: str) -> str:
    parameters = []
    unused = []
    for feature in features_of(dispatcher.survey.inputs):
        if feature.is_derived:
            continue
        c_type = "long" if feature.is_whole else "double"
        parameters.append(f"{c_type} {feature.name}")
        if not re.search(rf"\b{feature.name}\b", body):
            unused.append(f"(void){feature.name};")
    signature = f"static inline int {name}_version({', '.join(parameters)})"
    return "\n".join([signature + " {", *indented(unused), body, "}"])


def _c_macro(dispatcher: Dispatcher, name: str) -> str:
    macro = f"{name.upper()}_CHOOSE"
    features = ", ".join(dispatcher.survey.inputs[0])
    clones = ", ".join(f"f##_{number}" for number in range(len(dispatcher.used)))
    return (
        f"/* With a function f built as f_0, f_1 and so on: {macro}(f, {features})(arguments) */\n"
        f"#define {macro}(f, ...) \\\n"
        f"    ((__typeof__(f##_0) *[]){{{clones}}}[{name}_version(__VA_ARGS__)])"
    )


def _c_lines(dispatcher: Dispatcher, node: Node, name: str) -> list[str]:
    """The header numbers only the versions that are used, from 0."""
    if isinstance(node, int):
        if node == NO_VERSION:
            return ["return -1;"]
        label = dispatcher.survey.versions[node].label
        return [f"return {dispatcher.used.index(node)}; /* {for_comment(label)} */"]
    condition, yes = _branch(dispatcher, node, helper_prefix=f"{name}_")
    yes_lines = _c_lines(dispatcher, yes, name)
    no_lines = _c_lines(dispatcher, node.no, name)
    if len(yes_lines) == 1:
        return [f"if ({condition}) {yes_lines[0]}", *no_lines]
    return [f"if ({condition}) {{", *indented(yes_lines), "}", *no_lines]


def _branch(dispatcher: Dispatcher, node: Split | Guard, helper_prefix: str) -> tuple[str, Node]:
    """Returns the node's condition in C, and where it leads if that holds."""
    if isinstance(node, Split):
        return f"{node.feature.expression(helper_prefix)} <= {node.at_most:.15g}", node.yes
    version = dispatcher.survey.versions[node.version]
    tests = [condition.as_c(version.values) for condition in version.conditions]
    if len(tests) > 1:
        tests = [f"({test})" for test in tests]
    return " && ".join(tests), node.version


def indented(lines: list[str]) -> list[str]:
    return [_INDENT + line for line in lines]


def for_comment(text: str) -> str:
    """Returns the text on one line, and unable to end or open a C comment."""
    harmless = text.replace("*/", "* /").replace("/*", "/ *")
    return " ".join(harmless.split())
