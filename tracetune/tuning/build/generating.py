"""Makes the files that an experiment generates from its parameters and from the machine's facts."""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.tuning.build import source_copies
from tracetune.tuning.build.steps import Steps
from tracetune.tuning.experiments.constraints import as_value
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.machine_facts import machine_facts
from tracetune.tuning.experiments.space import Recipe

_GENERATOR = Path(__file__).with_name("generator.py")
_NAME_DIGITS = 12


class Generators:
    """The files of a version lie in a folder that is named by their content. It stays, since traces refer to it."""

    def __init__(self, experiment: Experiment, steps: Steps, home: Path) -> None:
        self._experiment = experiment
        self._steps = steps
        self._home = home / "generated"
        self._folders: dict[tuple[object, ...], Path] = {}
        for name in experiment.generate if not experiment.build else ():
            if Path(experiment.folder, name).exists():
                problem = "would be compiled in the place of the generated file; move it, or give that another name"
                raise FileError(Path(experiment.folder, name), problem)

    def folder_for(self, recipe: Recipe, sources_folder: Path) -> Path | None:
        """Returns None if the experiment generates nothing. Raises a Failure if a generator does."""
        if not self._experiment.generate:
            return None
        key = (recipe.parameters, sources_folder)
        if key not in self._folders:
            self._folders[key] = self._generate(recipe, sources_folder)
        return self._folders[key]

    def _generate(self, recipe: Recipe, sources_folder: Path) -> Path:
        values = json.dumps(machine_facts() | {name: _number_or_text(value) for name, value in recipe.parameters})
        self._home.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._home) as scratch:
            files = Path(scratch, "files")
            for name, generator in self._experiment.generate.items():
                (files / name).parent.mkdir(parents=True, exist_ok=True)
                # With -P the folder of our script is not searched for modules, and with -B none are left behind.
                command = [sys.executable, "-PB", str(_GENERATOR), generator, values, str(files / name)]
                self._steps.run(command, cwd=sources_folder, scratch=Path(scratch), name=f"The generator of {name}")
            folder = (
                self._home / source_copies.digest_of(files, list(map(Path, self._experiment.generate)))[:_NAME_DIGITS]
            )
            with suppress(OSError):  # another version has the same files
                files.rename(folder)
        return folder


def _number_or_text(choice: str) -> int | float | str:
    value = as_value(choice)
    return int(value) if isinstance(value, float) and choice.lstrip("-").isdecimal() else value
