"""Puts the failure of an experiment's baseline into one line for the user."""

import re

from tracetune.basics.errors import FileError
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.status import Failure, TrialStatus

_COMPLAINTS = {TrialStatus.COMPILE_ERROR: "does not build", TrialStatus.WRONG_ANSWER: "does not repeat its output"}
_HINT = "Leave such lines out with --ignore REGEX, or allow for them with --tolerance"
_MOST_ERROR_LINES = 3


def baseline_error(experiment: Experiment, failure: Failure) -> FileError:
    summary, *details = [line for line in failure.log.splitlines() if not line.startswith("$ ")]
    if failure.status == TrialStatus.WRONG_ANSWER and summary.startswith("It prints"):
        return FileError(experiment.name, f"the baseline gives no objective: {summary}")
    proposals = [line for line in details if line.startswith("--ignore ")]
    details = [line for line in details if line not in proposals]
    cause = "; ".join([summary, *_telling_lines(details)])
    message = f"the baseline {_COMPLAINTS.get(failure.status, 'fails')}: {cause}"
    if failure.status == TrialStatus.TIME_OUT and not experiment.search.timeout:
        message += ". A proof takes 30 runs or more, so give it a smaller input, or a budget of as many runs"
    elif proposals:
        message += f". If the lines that vary hold no result, add {proposals[0]}"
    elif failure.status == TrialStatus.WRONG_ANSWER and not experiment.check.command:
        message += f". {_HINT}"
    subject = experiment.sources[0] if experiment.sources else experiment.name
    return FileError(subject, message)


def _telling_lines(log_lines: list[str]) -> list[str]:
    """Returns the few lines of a log that are most likely to name the cause."""
    worded = [line.strip() for line in log_lines if re.search("[A-Za-z]", line)]
    errors = [line for line in worded if re.search("error|undefined", line, re.IGNORECASE)]
    if errors:
        return errors[:_MOST_ERROR_LINES]
    if any(line.startswith("-----") for line in log_lines):
        # Open MPI puts a message between lines of dashes, and begins it with the cause.
        return [" ".join(worded[:2])]
    return worded[-1:]
