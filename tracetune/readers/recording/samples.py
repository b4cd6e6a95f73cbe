"""Where the samples of a run fell, and what the binaries say of those places."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.basics.progress import Progress
from tracetune.binaries.inspection import Inspection
from tracetune.readers.recording.scanning import ProcessScan, ThreadScan
from tracetune.readers.recording.symbols import Symbols


@dataclass(frozen=True)
class SampledCode:
    """The columns of the table `Samples` that say where each sample fell."""

    module: Array
    address: Array
    instruction: Array
    line: Array

    def part(self, start: int, stop: int) -> "SampledCode":
        return SampledCode(**{name: column[start:stop] for name, column in vars(self).items()})


class RunInspection:
    """Inspects each module once, with the samples of all processes."""

    def __init__(
        self, scans: Sequence[ProcessScan], symbols: Symbols, processor: Mapping[str, Any], may_compile: bool
    ) -> None:
        self._symbols = symbols
        self._threads = [thread for scan in scans for thread in scan.threads]
        self._first_samples = offsets_of([len(thread.sampled_addresses) for thread in self._threads])
        count = int(self._first_samples[-1])
        self._code = SampledCode(
            module=np.full(count, -1),
            address=np.zeros(count, np.int64),
            instruction=np.full(count, -1),
            line=np.full(count, -1),
        )
        self._samples_of_module: defaultdict[str, list[Array]] = defaultdict(list)
        first = 0
        for scan in scans:
            first = self._locate(scan, first)
        self.inspection = Inspection(count, processor, may_compile=may_compile)

    def run(self, progress: Progress) -> dict[ThreadScan, SampledCode]:
        registers = _joined_registers(self._threads)
        for done, (module, pieces) in enumerate(self._samples_of_module.items()):
            progress("Reading the machine code", done / len(self._samples_of_module))
            if self._symbols.is_readable(module):
                self._inspect(module, np.concatenate(pieces), registers)
        bounds = zip(self._threads, self._first_samples, self._first_samples[1:], strict=False)
        return {thread: self._code.part(start, stop) for thread, start, stop in bounds}

    def _locate(self, scan: ProcessScan, first: int) -> int:
        """Finds the modules of a process's samples, which begin at the run's sample `first`. Returns where they end."""
        addresses = np.concatenate([thread.sampled_addresses for thread in scan.threads])
        distinct, which = np.unique(addresses, return_inverse=True)
        located = [scan.memory_map.locate(address) for address in distinct.tolist()]
        stop = first + len(addresses)
        self._code.address[first:stop] = np.array([offset for _, offset in located], np.int64)[which]
        for module in dict.fromkeys(module for module, _ in located):
            is_in_module = np.array([other == module for other, _ in located])
            self._samples_of_module[module].append(first + np.flatnonzero(is_in_module[which]))
        return stop

    def _inspect(self, module: str, samples: Array, registers: Array | None) -> None:
        own_registers = None if registers is None else registers[samples]
        try:
            places = self.inspection.add_module(Path(module), self._code.address[samples], own_registers)
        except Exception as error:  # Parsers raise anything on an odd file, and the run's times are worth more.
            self.inspection.warnings.append(f"The machine code of {module} could not be read: {error}")
            return
        self._code.module[samples] = places.module
        self._code.instruction[samples] = places.instruction
        self._code.line[samples] = places.line


def _joined_registers(threads: Sequence[ThreadScan]) -> Array | None:
    """Returns a row for each sample of the run, or None if its recorder or its processor gave no registers."""
    pieces = [piece for thread in threads for piece in thread.sampled_registers]
    widths = {piece.shape[1] for piece in pieces}
    if len(widths) != 1 or widths == {0}:
        return None
    return np.concatenate(pieces)
