"""The baseline's outputs on one dataset, which every later run must repeat."""

import shlex
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from tracetune.tuning.experiments.experiment import Check
from tracetune.tuning.measure.checking import compared_lines, first_difference, patterns_for_varying_lines
from tracetune.tuning.measure.printed import holds_only_the_objective, mask_fields, varying_fields

STDOUT = "standard output"
STDERR = "standard error"
Outputs = dict[str, Path]  # the two above, and each file by its relative path

_IN_A_SENTENCE = {STDOUT: "The output", STDERR: "The error output"}


@dataclass
class _Expected:
    copy: Path
    check: Check
    varying_fields: set[int] = field(default_factory=set)  # of the lines that hold a printed objective

    @property
    def holds_a_result(self) -> bool:
        return any(not holds_only_the_objective(line.text) for line in compared_lines(self.copy, self.check))

    def difference(self, output: Path) -> str:
        if self.varying_fields:
            mask_fields(output, self.varying_fields)
        return first_difference(self.copy, output, self.check)


class Expectations:
    def __init__(self, outputs: Outputs, check: Check, folder: Path) -> None:
        """Keeps copies of the outputs in `folder`."""
        self.notes: list[str] = []  # for the user, on what is not compared
        self._required = {STDOUT, *check.files}
        self._expected = {}
        for index, (name, file) in enumerate(outputs.items()):
            self._expected[name] = _Expected(Path(shutil.copyfile(file, folder / str(index))), check)

    @property
    def names(self) -> list[str]:
        return list(self._expected)

    @property
    def compared(self) -> list[str]:
        """The outputs of which at least a line is compared."""
        return [name for name, expected in self._expected.items() if expected.holds_a_result]

    def copy_of(self, name: str) -> Path:
        return self._expected[name].copy

    def difference(self, outputs: Outputs) -> str:
        """Describes the first difference, or returns ""."""
        for name, expected in self._expected.items():
            difference = expected.difference(outputs[name]) if name in outputs else ""
            if difference or name not in outputs:
                return f"{_IN_A_SENTENCE.get(name, name)} differs: {difference or 'it was not written'}"
        return ""

    def allow_for(self, outputs: Outputs) -> str:
        """Takes another run of the baseline, and no longer compares what differs in it.

        The standard output and the files that the user named are never given up like that, as they may be all that
        tells a wrong answer. If one differs, this returns the options that would leave out the lines.
        """
        for name, expected in list(self._expected.items()):
            if name in _IN_A_SENTENCE and (places := varying_fields(expected.copy, outputs[name])):
                expected.varying_fields |= places
                mask_fields(expected.copy, expected.varying_fields)
            if name in outputs and not expected.difference(outputs[name]):
                continue
            patterns = []
            if name in outputs:
                patterns = patterns_for_varying_lines(expected.copy, outputs[name], expected.check)

            options = " ".join(f"--ignore {shlex.quote(pattern)}" for pattern in patterns)
            if name in self._required:
                return options
            subject = "error output" if name == STDERR else name
            if patterns:
                expected.check = _ignoring(expected.check, patterns)
                self.notes.append(f"Some lines of the baseline's {subject} vary, and are left out as by {options}.")
            else:
                del self._expected[name]
                self.notes.append(f"The baseline's {subject} varies, so it is not compared.")
        return ""


def _ignoring(check: Check, patterns: list[str]) -> Check:
    return replace(check, ignore=(*check.ignore, *patterns))
