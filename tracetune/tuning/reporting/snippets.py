"""A trial's settings as lines for a user's own build."""

import shlex

from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.toolchain.compilers import PGO
from tracetune.tuning.toolchain.passes import pipeline


def make_snippet(results: Results, trial: Trial) -> str:
    remarks, flags, has_profile = _parts(results, trial)
    text = shlex.join(flags).replace("$", "$$").replace("#", r"\#")
    lines = [
        *remarks,
        *["# Build with `make PROFILE=generate`, run it, and build again from clean.", "PROFILE ?= use"] * has_profile,
    ]
    lines.append(f"TUNED_FLAGS = {text}{' -fprofile-$(PROFILE)' * has_profile}")
    return "\n".join(
        [*lines, *(f"{name} += $(TUNED_FLAGS)" for name in ("CFLAGS", "CXXFLAGS", "FFLAGS", "LDFLAGS")), ""]
    )


def cmake_snippet(results: Results, trial: Trial) -> str:
    remarks, flags, has_profile = _parts(results, trial)
    steps = [
        "# Build with -DPROFILE=generate, run it, and build again with -DPROFILE=use.",
        'set(PROFILE use CACHE STRING "generate or use")',
    ]
    # As one SHELL: option, which keeps CMake from dropping a repeated -mllvm.
    text = shlex.join(flags).replace("\\", "\\\\").replace('"', '\\"').replace("$", "\\$").replace(";", "\\;")
    option = f'"SHELL:{text}{" -fprofile-${PROFILE}" * has_profile}"'
    return "\n".join(
        [
            *remarks,
            "# Put this before the targets.",
            *steps * has_profile,
            f"add_compile_options({option})",
            f"add_link_options({option})",
            "",
        ]
    )


def _parts(results: Results, trial: Trial) -> tuple[list[str], list[str], bool]:
    space = Space(results.experiment)
    recipe = space.recipe(trial.settings)
    remarks = [f"From tracetune's trial {results.id}/{trial.number}, with {trial.compiler}."]
    if others := space.labels(
        {
            name: choice
            for name, choice in trial.settings.items()
            if name in space.chosen({}, "sources", "revision", "parameter")
        }
    ):
        remarks.append(f"Version: {' '.join(others)}")
    if variables := space.environment(trial.settings):
        remarks.append(f"Run with: {shlex.join(map('='.join, variables.items()))}")
    if recipe.passes:
        remarks.append(
            f"Compile to bitcode with -Xclang -disable-llvm-passes, then: opt -passes='{pipeline(recipe.passes)}'"
        )
    if PGO in recipe.flags and recipe.compiler.family == "clang":
        remarks.append("After the profiling run: llvm-profdata merge -o default.profdata *.profraw")
    return (
        [f"# {' '.join(each.split())}" for each in remarks],
        [flag for flag in recipe.flags if flag != PGO],
        PGO in recipe.flags,
    )
