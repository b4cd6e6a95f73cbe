"""A trial's settings as lines for the user's own Makefile or CMakeLists.txt."""

import shlex
from typing import NamedTuple

from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.toolchain.compilers import PGO
from tracetune.tuning.toolchain.passes import pipeline

_MAKE_ESCAPES = str.maketrans({"$": "$$", "#": r"\#"})
_CMAKE_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "$": r"\$", ";": r"\;"})


class _Ingredients(NamedTuple):
    comments: list[str]
    flags: str  # quoted for a shell, and without those of a profile
    uses_profile: bool


def make_snippet(results: Results, trial: Trial) -> str:
    ingredients = _ingredients(results, trial)
    lines = ingredients.comments.copy()
    flags = ingredients.flags.translate(_MAKE_ESCAPES)
    if ingredients.uses_profile:
        lines.append("# Build with `make PROFILE=generate`, run it, and build again from clean.")
        lines.append("PROFILE ?= use")
        flags += " -fprofile-$(PROFILE)"
    lines.append(f"TUNED_FLAGS = {flags}")
    for variable in ("CFLAGS", "CXXFLAGS", "FFLAGS", "LDFLAGS"):
        lines.append(f"{variable} += $(TUNED_FLAGS)")
    return "\n".join(lines) + "\n"


def cmake_snippet(results: Results, trial: Trial) -> str:
    ingredients = _ingredients(results, trial)
    lines = [*ingredients.comments, "# Put this before the targets."]
    flags = ingredients.flags.translate(_CMAKE_ESCAPES)
    if ingredients.uses_profile:
        lines.append("# Build with -DPROFILE=generate, run it, and build again with -DPROFILE=use.")
        lines.append('set(PROFILE use CACHE STRING "generate or use")')
        flags += " -fprofile-${PROFILE}"
    # They are one SHELL: option, or CMake would drop a repeated -mllvm.
    lines.append(f'add_compile_options("SHELL:{flags}")')
    lines.append(f'add_link_options("SHELL:{flags}")')
    return "\n".join(lines) + "\n"


def _ingredients(results: Results, trial: Trial) -> _Ingredients:
    space = Space(results.experiment)
    flags = space.recipe(trial.settings).flags
    remarks = [f"From tracetune's trial {results.trial_id(trial.number)}, with {trial.compiler}."]
    remarks += _steps_beyond_flags(space, trial)
    return _Ingredients(
        comments=[f"# {' '.join(remark.split())}" for remark in remarks],  # a line break would end the comment
        flags=shlex.join(flag for flag in flags if flag != PGO),
        uses_profile=PGO in flags,
    )


def _steps_beyond_flags(space: Space, trial: Trial) -> list[str]:
    """Returns what the user must do by hand, since no flag can do it."""
    recipe = space.recipe(trial.settings)
    steps = []
    version_names = space.chosen({}, "sources", "revision", "parameter").keys()
    version = {name: choice for name, choice in trial.settings.items() if name in version_names}
    if version:
        steps.append(f"Version: {' '.join(space.labels(version))}")
    assignments = [f"{name}={value}" for name, value in space.environment(trial.settings).items()]
    if assignments:
        steps.append(f"Run with: {shlex.join(assignments)}")
    if recipe.passes:
        passes = pipeline(recipe.passes)
        steps.append(f"Compile to bitcode with -Xclang -disable-llvm-passes, then: opt -passes='{passes}'")
    if PGO in recipe.flags and recipe.compiler.family == "clang":
        steps.append("After the profiling run: llvm-profdata merge -o default.profdata *.profraw")
    return steps
