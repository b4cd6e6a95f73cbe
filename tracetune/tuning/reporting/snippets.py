"""A trial as lines for the user's own Makefile, CMakeLists.txt or shell script."""

import shlex
from pathlib import Path, PurePath

from tracetune.tuning.build.from_sources import name_in_folder
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.toolchain import bolt
from tracetune.tuning.toolchain.compilers import PGO, is_source
from tracetune.tuning.toolchain.passes import pipeline

_MAKE_ESCAPES = str.maketrans({"$": "$$", "#": r"\#"})
_CMAKE_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "$": r"\$", ";": r"\;"})
_PROFILE_FOLDER = "tuned-profile"
_MAKE_VARIABLES = ("CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS")


class _Ingredients:
    """What it takes to make a trial's program again. Commands are quoted for a shell."""

    def __init__(self, results: Results, trial: Trial) -> None:
        self.experiment = results.experiment
        self.space = Space(self.experiment)
        self.settings = trial.settings
        self.recipe = self.space.recipe(trial.settings)
        self.compiler = self.recipe.compiler
        self.is_other_compiler = self.compiler != self.space.compiler
        self.uses_profile = PGO in self.recipe.flags
        self.program = self.experiment.program or self.experiment.name
        self.environment = self.space.environment(trial.settings)

        flags = [*shlex.split(self.experiment.cflags), *(flag for flag in self.recipe.flags if flag != PGO)]
        if self.recipe.uses_bolt:
            flags += bolt.flags_for_bolt(self.compiler)
        if self.uses_profile and self.compiler.family == "gcc":
            flags += ["-fprofile-correction", "-Wno-missing-profile"]
        self.flags = shlex.join(flags)
        self.file_flags = {file: shlex.join(own) for file, own in self.recipe.file_flags}
        self._origin = f"From tracetune's trial {results.trial_id(trial.number)}"
        self._origin += f", with {trial.compiler}." if self.experiment.is_built else "."

    def comments(self, *further: str) -> list[str]:
        remarks = [self._origin]
        version_names = self.space.chosen({}, "sources", "revision", "parameter").keys()
        if version := {name: choice for name, choice in self.settings.items() if name in version_names}:
            remarks.append(f"Version: {' '.join(self.space.labels(version))}")
        if self.experiment.generate:
            remarks.append(f"It needs these generated files beside its sources: {' '.join(self.experiment.generate)}")
        if self.recipe.hot_files:
            remarks.append(f"It was measured with the new flags on these files only: {' '.join(self.recipe.hot_files)}")
        if self.recipe.passes:
            passes = pipeline(self.recipe.passes)
            remarks.append(f"Compile to bitcode with -Xclang -disable-llvm-passes, then: opt -passes='{passes}'")
        # A line break would end the comment.
        return [f"# {' '.join(remark.split())}" for remark in [*remarks, *further] if remark]

    @property
    def how_to_run(self) -> str:
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.environment.items()]
        return f"Run with: {' '.join(assignments)}" if assignments else ""

    def runs(self) -> list[str]:
        """Returns a command for each dataset."""
        stdin = f" < {shlex.quote(self.experiment.stdin)}" if self.experiment.stdin else ""
        datasets = self.experiment.inputs.values()
        return [
            shlex.join(self.space.command(f"./{self.program}", self.settings, dataset)) + stdin for dataset in datasets
        ]

    def training(self) -> list[str]:
        """Returns the commands between the two builds."""
        steps = [f"{run} > /dev/null" for run in self.runs()]
        if self.compiler.family == "clang":
            tool = Path(self.compiler.tool("llvm-profdata") or "llvm-profdata")
            steps.append(f"{tool} merge -o {_PROFILE_FOLDER}/default.profdata {_PROFILE_FOLDER}/*.profraw")
        return steps

    def after_link(self) -> list[str]:
        if not self.recipe.uses_bolt:
            return []
        tool = bolt.find_bolt() or "llvm-bolt"
        program = shlex.quote(self.program)
        return [
            f"mv {program} {program}.linked",
            f"{tool} {program}.linked -instrument -instrumentation-file=bolt.fdata -o {program}",
            *(f"{run} > /dev/null" for run in self.runs()),
            f"{tool} {program}.linked -data=bolt.fdata {' '.join(bolt.OPTIMISATIONS)} -o {program}",
        ]

    @property
    def drivers(self) -> tuple[str, str]:
        """The compilers for C and for C++."""
        return ("clang", "clang++") if self.compiler.family == "clang" else ("gcc", "g++")


def make_snippet(results: Results, trial: Trial) -> str:
    parts = _Ingredients(results, trial)
    has_steps = parts.uses_profile or parts.recipe.uses_bolt
    usage = "Include this at the end of the Makefile." + (" `make tuned` does every step." if has_steps else "")
    lines = parts.comments(parts.how_to_run, usage)
    if parts.is_other_compiler:
        lines += [f"CC = {parts.drivers[0]}", f"CXX = {parts.drivers[1]}"]

    flags = parts.flags.translate(_MAKE_ESCAPES)
    if parts.uses_profile:
        lines.append("PROFILE ?= use")
        flags += f" '-fprofile-$(PROFILE)=$(CURDIR)/{_PROFILE_FOLDER}'"
    lines.append(f"TUNED_FLAGS = {flags}")
    lines += [f"{variable} += $(TUNED_FLAGS) $(TUNED_FILE_FLAGS)" for variable in _MAKE_VARIABLES]
    lines.append("LDFLAGS += $(TUNED_FLAGS)")
    for file, own in parts.file_flags.items():
        stem = PurePath(file).stem.translate(_MAKE_ESCAPES)
        for target in (f"{stem}.o", f"%/{stem}.o"):
            lines.append(f"{target}: TUNED_FILE_FLAGS = {own.translate(_MAKE_ESCAPES)}")

    if has_steps:
        again = "$(MAKE) -f $(firstword $(MAKEFILE_LIST)) -B"
        steps = []
        if parts.uses_profile:
            steps = [f"rm -rf {_PROFILE_FOLDER}", f"{again} PROFILE=generate", *_for_make(parts.training())]
        steps += [again, *_for_make(parts.after_link())]
        lines += ["TUNED_GOAL := $(.DEFAULT_GOAL)", ".PHONY: tuned", "tuned:", *(f"\t{step}" for step in steps)]
        lines.append(".DEFAULT_GOAL := $(TUNED_GOAL)")
    return "\n".join(lines) + "\n"


def cmake_snippet(results: Results, trial: Trial) -> str:
    parts = _Ingredients(results, trial)
    remarks = [parts.how_to_run, "Put this before the targets."]
    if parts.is_other_compiler:
        remarks.append(f"Configure with CC={parts.drivers[0]} CXX={parts.drivers[1]}.")
    if parts.uses_profile:
        remarks += ["Build with -DPROFILE=generate, run this, and build with -DPROFILE=use:", *parts.training()]
    if parts.recipe.uses_bolt:
        remarks += ["After the build:", *parts.after_link()]
    lines = parts.comments(*remarks)

    flags = parts.flags.translate(_CMAKE_ESCAPES)
    if parts.uses_profile:
        lines.append('set(PROFILE use CACHE STRING "generate or use")')
        flags += f" '-fprofile-${{PROFILE}}=${{CMAKE_SOURCE_DIR}}/{_PROFILE_FOLDER}'"
    # They are one SHELL: option, or CMake would drop a repeated -mllvm.
    lines.append(f'add_compile_options("SHELL:{flags}")')
    lines.append(f'add_link_options("SHELL:{flags}")')
    for file, own in parts.file_flags.items():
        name, value = (text.translate(_CMAKE_ESCAPES) for text in (file, own))
        lines.append(f'set_source_files_properties("${{CMAKE_SOURCE_DIR}}/{name}" PROPERTIES COMPILE_FLAGS "{value}")')
    return "\n".join(lines) + "\n"


def shell_snippet(results: Results, trial: Trial) -> str:
    """Builds a program that has a list of sources, and sets the environment of any."""
    parts = _Ingredients(results, trial)
    experiment = parts.experiment
    remarks = ["The flags for the build are in the snippets for make and CMake."] if experiment.build else []
    lines = parts.comments(*remarks)
    lines += [f"export {name}={shlex.quote(value)}" for name, value in parts.environment.items()]
    if not experiment.is_built:
        return "\n".join([*lines, *parts.runs()]) + "\n"
    if experiment.build or parts.recipe.passes:
        return "\n".join(lines) + "\n"

    compiler = " ".join(filter(None, [parts.compiler.command, parts.flags, '"$@"']))
    lines.append("build() {")
    inputs = []
    for number, source in enumerate(parts.recipe.sources):
        if is_source(source):
            own = parts.file_flags.get(name_in_folder(source, Path(experiment.folder)), "")
            inputs.append(f"tuned-{number}.o")
            lines.append(f"    {compiler} -c {shlex.quote(source)} -o {inputs[-1]} {own}".rstrip() + " &&")
        else:
            inputs.append(shlex.quote(source))
    lines.append(f"    {compiler} {' '.join(inputs)} -o {shlex.quote(parts.program)} {experiment.libs} -lm -pthread")
    lines.append("}")
    if parts.uses_profile:
        location = f'"$PWD/{_PROFILE_FOLDER}"'
        lines += [f"rm -rf {_PROFILE_FOLDER}", f"build -fprofile-generate={location}", *parts.training()]
        lines.append(f"build -fprofile-use={location}")
    else:
        lines.append("build")
    return "\n".join([*lines, *parts.after_link()]) + "\n"


def _for_make(commands: list[str]) -> list[str]:
    return [command.replace("$", "$$") for command in commands]
