"""What makes two experiments the same one, and the id that follows from it."""

import dataclasses
import hashlib
import json
from dataclasses import replace
from typing import Any, NamedTuple

from tracetune.basics.toml_files import to_plain
from tracetune.tuning.experiments.experiment import Experiment, Search, file_name

ID_DIGITS = 6


class Setup(NamedTuple):
    """What an experiment's measurements depend on, apart from its own options."""

    machine: str
    compiler: str  # the first line of its --version
    source_hash: str


def canonical_form(experiment: Experiment, setup: Setup) -> str:
    """Returns a text that is equal for two experiments if one can carry on where the other stopped.

    Options at their defaults are left out, so a new option with a default changes no experiment's form. The budget
    and the limit on trials are left out too, because a user may resume with more of either.
    """
    defaults = Search()
    search = replace(experiment.search, budget=defaults.budget, trials=defaults.trials)
    options = _canonical(replace(experiment, search=search))
    return json.dumps([options, setup.machine, setup.compiler, setup.source_hash])


def experiment_id(experiment: Experiment, setup: Setup) -> str:
    """Returns the experiment's name with a hash of its canonical form, such as `solver-3fa91c`."""
    digest = hashlib.sha256(canonical_form(experiment, setup).encode()).hexdigest()
    return f"{file_name(experiment.name)}-{digest[:ID_DIGITS]}"


def _canonical(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        # Sorted, so that the order of the fields in the source does not matter.
        changed_options = sorted(to_plain(value))
        return {name: _canonical(getattr(value, name)) for name in changed_options}
    if isinstance(value, dict):
        # Not sorted: the order in a user's table has a meaning. The first of the `sources` is the baseline's, say.
        return {key: _canonical(entry) for key, entry in value.items()}
    if isinstance(value, float) and value.is_integer():
        return int(value)  # a timeout of 30.0 is a timeout of 30
    return value
