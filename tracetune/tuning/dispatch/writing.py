"""A learned tree for people, and as C."""

import re
import shlex
from collections.abc import Callable, Iterator
from typing import Any

from tracetune.basics.units import counted
from tracetune.tuning.dispatch.decision_tree import NO_VERSION, Dispatcher, Node, Split
from tracetune.tuning.dispatch.features import C_HELPERS, features_of
from tracetune.tuning.results.database import Results


def as_text(found: Dispatcher) -> str:
    return "\n".join(
        _lines(
            found,
            found.root,
            "",
            lambda at: found.survey.versions[at].label if at != NO_VERSION else "no version",
            "{}",
        )
    )


def as_c(found: Dispatcher, results: Results) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", results.experiment.name.removesuffix("-sizes"), flags=re.ASCII)
    features = [each for each in features_of(found.survey.inputs) if not each.helper]
    parameters = ", ".join(f"{'long' if each.is_whole else 'double'} {each.of}" for each in features)
    numbers = {at: number for number, at in enumerate(found.used)}
    names, clones = ", ".join(each.of for each in features), ", ".join(f"f##_{each}" for each in numbers.values())

    def comment(text: str) -> str:
        return " ".join(text.replace("*/", "* /").replace("/*", "/ *").split())

    def leaf(at: int) -> str:
        return (
            f"return {numbers[at]}; /* {comment(found.survey.versions[at].label)} */" if at in numbers else "return -1;"
        )

    body = "\n".join(f"    {line}" for line in _lines(found, found.root, f"{name}_", leaf, "({})"))
    helpers = [code.replace("NAME", name) + "\n" for helper, code in C_HELPERS.items() if f"{name}_{helper}(" in body]
    versions = [found.survey.versions[at] for at in found.used]
    return "\n".join(
        [
            f"/* Chooses a version of {name}. Learned by tracetune on {comment(results.facts['machine'])}.",
            f" * In cross-validation it lost {found.cross_validated_loss:.1%} against the best version of each input.",
            " *",
            *(
                f" *   {number}: {comment(each.label)}; built with {comment(shlex.join(each.flags))}"
                for number, each in enumerate(versions)
            ),
            " */\n",
            *helpers,
            f"static inline int {name}_version({parameters}) {{",
            *(f"    (void){each.of};" for each in features if not re.search(rf"\b{each.of}\b", body)),
            f"{body}\n}}\n",
            f"/* With a function f built as f_0, f_1 and so on: {name.upper()}_CHOOSE(f, {names})(arguments) */",
            f"#define {name.upper()}_CHOOSE(f, ...) \\",
            f"    ((__typeof__(f##_0) *[]){{{clones}}}[{name}_version(__VA_ARGS__)])\n",
        ]
    )


def headline(found: Dispatcher) -> str:
    return f"{counted(len(found.used), 'version')}, {found.cross_validated_loss:.1%} from the best in cross-validation"


def explanation(found: Dispatcher) -> str:
    return (
        f"On the {len(found.survey.inputs)} measured inputs it loses {found.loss:.1%} against the best of "
        f"{len(found.survey.versions)} versions. The best single version, "
        f"{found.survey.versions[found.best_single].label}, "
        f"loses {found.best_single_loss:.1%}."
    )


def summary(found: Dispatcher, results: Results) -> dict[str, Any]:
    versions = found.survey.versions
    return {
        "id": results.id,
        "versions": [{"label": versions[at].label, "flags": versions[at].flags} for at in found.used],
        "loss": found.loss,
        "cross_validated_loss": found.cross_validated_loss,
        "best_single": versions[found.best_single].label,
        "best_single_loss": found.best_single_loss,
        "tree": as_text(found),
        "c": as_c(found, results),
        "notes": results.facts["notes"],
    }


def _lines(found: Dispatcher, node: Node, prefix: str, leaf: Callable[[int], str], brackets: str) -> Iterator[str]:
    """Every branch ends in a leaf, so what follows an `if` is its else."""
    is_c = bool(prefix)
    if isinstance(node, int):
        yield leaf(node) if is_c else f"use {leaf(node)}"
        return
    if isinstance(node, Split):
        test, yes = f"{node.feature.text(prefix)} <= {node.at_most:.15g}", node.yes
    else:
        version, yes = found.survey.versions[node.version], node.version
        tests = [each.as_c(version.values) for each in version.conditions]
        test = " && ".join(f"({each})" if len(tests) > 1 else each for each in tests)
    inner = list(_lines(found, yes, prefix, leaf, brackets))
    if len(inner) == 1:
        yield f"if {brackets.format(test)}{':' * (not is_c)} {inner[0]}"
    else:
        yield f"if {brackets.format(test)}{' {' if is_c else ':'}"
        yield from [*(f"    {line}" for line in inner), *["}"] * is_c]
    yield from _lines(found, node.no, prefix, leaf, brackets)
