"""`with_opentuner SOURCE SECONDS SEED FOLDER`: OpenTuner's default search on tracetune's space, builds and checks."""

import json
import logging
import random
import sys
from pathlib import Path

import numpy as np
import opentuner
from opentuner.search.manipulator import ConfigurationManipulator, EnumParameter

from tracetune.tuning.build.building import Failure
from tracetune.tuning.experiments.experiment import experiment_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.measure.runner import Bench
from tracetune.tuning.running.commands import Control

source, seconds, seed, folder = sys.argv[1:]
space = Space(experiment_of(source))
bench = Bench(space, Path(folder), Control())
baseline_s = bench.learn_baseline()["default"]
times = []


class Flags(opentuner.MeasurementInterface):
    def manipulator(self):
        return ConfigurationManipulator([EnumParameter(name, each.choices) for name, each in space.dimensions.items()])

    def seed_configurations(self):
        return [dict.fromkeys(space.dimensions, "")]

    def compile(self, configuration, _id):
        bench.build_all([space.normal(configuration)])

    def run_precompiled(self, wanted, *_):
        try:
            times.append(bench.measure(space.normal(wanted.configuration.data), "default").time)
        except Failure:
            return opentuner.Result(state="ERROR", time=float("inf"))
        return opentuner.Result(time=times[-1])

    def save_final_config(self, best):
        flags = bench.build(space.normal(best.data)).flags
        Path(folder, "best.json").write_text(json.dumps({"flags": flags, "speedup": baseline_s / min(times)}))


random.seed(seed)
np.random.seed(int(seed))
logging.disable()
options = ["--stop-after", seconds, "--no-dups", "--parallel-compile", "--database", f"sqlite:///{folder}/runs.db"]
Flags.main(opentuner.default_argparser().parse_args(options))
bench.close()
