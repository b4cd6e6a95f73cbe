"""Runs a program that times itself with tracetune_measure.h."""

import os
import subprocess
from typing import NamedTuple


class Measured(NamedTuple):
    seconds: float  # of a call
    results: list[float]


def measured(*command: object, **variables: object) -> Measured:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    run = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=True)
    return Measured(float(run.stderr.split()[-1]), list(map(float, run.stdout.split())))
