"""The flags that make a build gather a profile of its run, and those that make the next one use it."""

from pathlib import Path
from typing import NamedTuple

from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.toolchain.compilers import PGO, Compiler

CLANG_PROFILE = "merged.profdata"


class ProfileFlags(NamedTuple):
    generate: list[str]
    use: list[str]


def is_portable(compiler: Compiler, experiment: Experiment) -> bool:
    """Whether a profile serves builds in other folders. Without -dumpdir, GCC names it after each object's path."""
    return compiler.family == "clang" or (compiler.major >= 11 and "{flags}" not in experiment.build)


def profile_flags(compiler: Compiler, experiment: Experiment, profile: Path) -> ProfileFlags:
    if compiler.family == "clang":
        use = [f"{PGO}={profile / CLANG_PROFILE}", "-Wno-backend-plugin"]
        return ProfileFlags(generate=[f"-fprofile-generate={profile}"], use=use)

    lenient = ["-fprofile-correction", "-Wno-missing-profile"]
    if is_portable(compiler, experiment):
        location = ["-dumpdir", f"{profile}/"]
        return ProfileFlags(
            generate=["-fprofile-generate", *location],
            use=[PGO, *location, "-Wno-coverage-mismatch", *lenient],
        )
    return ProfileFlags(generate=[f"-fprofile-generate={profile}"], use=[f"{PGO}={profile}", *lenient])
