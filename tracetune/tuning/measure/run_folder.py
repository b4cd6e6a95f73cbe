"""The folder in which a program without a build command runs, so that no run writes in the user's own."""

import re
from pathlib import Path

from tracetune.tuning.build import source_copies
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.space import arguments_of
from tracetune.tuning.running import commands

_BETWEEN_FILE_NAMES = re.compile(r"""[\s=<>,'"]+""")


def fill_run_folder(experiment: Experiment, target: Path) -> None:
    """Copies the files that the commands name, and others nearby."""
    texts = [experiment.run, experiment.check.command, *map(arguments_of, experiment.inputs.values())]
    names = [*_BETWEEN_FILE_NAMES.split(" ".join(texts)), *commands.words_of(experiment.run)]
    folder = Path(experiment.folder)
    source_copies.copy_files(folder, source_copies.nearby(folder, names, experiment.exclude), target)
