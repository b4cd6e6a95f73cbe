"""`with_opentuner SOURCE SECONDS SEED FOLDER`: runs OpenTuner's default search, and writes FOLDER/best.json.

SOURCE may be an experiment's file. The best program is left as FOLDER/opentuner.

OpenTuner gets tracetune's space, builds and checks, so that only the search differs.
"""

import json
import logging
import math
import random
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import opentuner
from opentuner.search.manipulator import ConfigurationManipulator, EnumParameter

from tracetune.tuning.experiments.experiment import experiment_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.running.commands import Control

DATASET = "default"


class FlagSearch(opentuner.MeasurementInterface):
    """The methods are those that OpenTuner calls."""

    def __init__(self, options, runner, folder):
        super().__init__(options)
        self.runner = runner
        self.space = runner.space
        self.folder = folder
        self.began = time.monotonic()
        self.found_s = 0.0
        self.baseline_seconds = runner.learn_baseline()[DATASET]
        self.best_seconds = math.inf

    def manipulator(self):
        dimensions = self.space.dimensions.items()
        return ConfigurationManipulator([EnumParameter(name, dimension.choices) for name, dimension in dimensions])

    def seed_configurations(self):
        baseline = dict.fromkeys(self.space.dimensions, "")
        return [baseline]

    def compile(self, configuration, _id):
        self.runner.build_all([self.space.normal(configuration)])

    def run_precompiled(self, desired_result, *_):
        settings = self.space.normal(desired_result.configuration.data)
        try:
            seconds = self.runner.measure(settings, DATASET).time
        except Failure:
            return opentuner.Result(state="ERROR", time=math.inf)
        if seconds < self.best_seconds:
            self.best_seconds = seconds
            self.found_s = time.monotonic() - self.began
        return opentuner.Result(time=seconds)

    def save_final_config(self, best):
        build = self.runner.build(self.space.normal(best.data))
        shutil.copy(build.program, self.folder / "opentuner")
        result = {"flags": build.flags, "speedup": self.baseline_seconds / self.best_seconds, "found_s": self.found_s}
        (self.folder / "best.json").write_text(json.dumps(result))


def main(source, seconds, seed, folder):
    random.seed(seed)
    np.random.seed(int(seed))
    logging.disable()
    arguments = ["--stop-after", seconds, "--no-dups", "--parallel-compile"]
    arguments += ["--database", f"sqlite:///{folder}/runs.db"]
    options = opentuner.default_argparser().parse_args(arguments)
    with closing(Runner(Space(experiment_of(source)), Path(folder), Control())) as runner:
        FlagSearch.main(options, runner, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
