"""A hash of a program's sources, which tells whether they have changed since an experiment began."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.tuning.build import source_copies
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.running.commands import words_of

_UNESCAPED_SPACE = re.compile(r"(?<!\\)\s+")


def source_digest(space: Space) -> str:
    """Returns a hash of the sources and the headers that they include.

    A build command could read any file, so then the hash covers the whole folder, apart from what is built there.
    Of a program that is not built, it covers the program.
    """
    experiment = space.experiment
    folder = Path(experiment.folder)
    if not folder.is_dir():
        raise FileError(folder, "no such folder")
    if not experiment.is_built:
        program = Path(words_of(experiment.run)[0])
        return source_copies.digest_of(folder, [program])
    if not experiment.build:
        return source_copies.digest_of(folder, sources_and_headers(space))

    left_out = [*experiment.exclude, experiment.program, *experiment.check.files, source_copies.CMAKE_CACHE]
    inputs = []
    for path in source_copies.whole_tree(folder, left_out):
        if (folder / path).is_file() and not source_copies.is_product(folder / path):
            inputs.append(path)
    return source_copies.digest_of(folder, inputs)


def sources_and_headers(space: Space) -> list[Path]:
    """Returns the sources and the headers that they include, but not the system's."""
    experiment = space.experiment
    if not experiment.space.revisions:  # with revisions, a source need not be in the working tree
        for source in experiment.written_sources:
            if not Path(experiment.folder, source).is_file():
                raise FileError(Path(experiment.folder, source), "no such source file")

    words = [*experiment.written_sources, *experiment.generator_files, *_UNESCAPED_SPACE.split(_make_rules(space))]
    prerequisites = [word for word in words if not word.endswith(":") and word not in experiment.generate]
    return sorted({Path(word.replace("\\ ", " ")) for word in prerequisites})


def as_file_argument(source: str) -> str:
    """Returns a file's name in a form that a compiler cannot take for an option or a response file."""
    return f"./{source}" if source.startswith(("-", "@")) else source


def _make_rules(space: Space) -> str:
    """Asks the compiler what each source depends on. It answers in make's syntax: `main.o: main.c util.h`."""
    if "Fortran" in space.compiler.version:
        return ""  # it would write its module files into the user's folder
    experiment = space.experiment
    sources = [as_file_argument(source) for source in experiment.written_sources]
    command = [space.compiler.command, *shlex.split(experiment.cflags), "-MM", "-MG", *sources]
    answer = subprocess.run(command, cwd=experiment.folder, capture_output=True, check=False)
    return os.fsdecode(answer.stdout)
