"""Where the samples of a run fell, and what the binaries say of those places."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.basics.progress import Progress
from tracetune.binaries.inspection import Inspection
from tracetune.binaries.source_lines import Frame
from tracetune.readers.recording.clocks import Clock
from tracetune.readers.recording.layout import MOST_CALLERS, PYTHON_ADDRESS_BIT
from tracetune.readers.recording.memory_map import MemoryMap
from tracetune.readers.recording.scanning import ProcessScan, SampleBatch, ThreadScan
from tracetune.readers.recording.symbols import Place, Symbols

_NS_PER_SECOND = 1e9


@dataclass(frozen=True)
class SampledCode:
    """The columns of the table `Samples` that say where each sample fell."""

    module: Array
    address: Array
    instruction: Array
    line: Array

    def part(self, start: int, stop: int) -> "SampledCode":
        return SampledCode(**{name: column[start:stop] for name, column in vars(self).items()})


class RunSamples:
    """The samples of all processes, so that each module is inspected once."""

    def __init__(self, scans: Sequence[ProcessScan], clocks: Mapping[str, Clock]) -> None:
        self._threads = [thread for scan in scans for thread in scan.threads]
        self._scan_of_thread = [number for number, scan in enumerate(scans) for _ in scan.threads]
        counts = [len(thread.sampled_addresses) for thread in self._threads]
        self._first_samples = offsets_of(counts)
        self._thread_of_sample = np.repeat(np.arange(len(counts)), counts)
        self._module_ids: dict[str, int] = {}

        # Each sample is a row of these two: the interrupted place, and then those of its callers.
        modules = [np.zeros((0, 1 + MOST_CALLERS), np.int64)]
        addresses = [np.zeros((0, 1 + MOST_CALLERS), np.int64)]
        times = [np.zeros(0, np.int64)]
        for scan in scans:
            for batch in (batch for thread in scan.threads for batch in thread.samples):
                module, address = self._locate(scan.memory_map, np.column_stack([batch.address, batch.callers]))
                modules.append(module)
                addresses.append(address)
                times.append(clocks[scan.process.clock].nanoseconds(batch.ticks))
        self._modules = np.concatenate(modules)
        self._addresses = np.concatenate(addresses)
        self._seconds = np.concatenate(times) / _NS_PER_SECOND
        self._registers = _joined_registers([batch for thread in self._threads for batch in thread.samples])

    def __len__(self) -> int:
        return len(self._modules)

    def inspect(
        self, inspection: Inspection, symbols: Symbols, places: Sequence[Mapping[int, Place]], progress: Progress
    ) -> dict[ThreadScan, SampledCode]:
        """`places` has those of each scan."""
        code = SampledCode(
            module=np.full(len(self), -1),
            address=self._addresses[:, 0],
            instruction=np.full(len(self), -1),
            line=np.full(len(self), -1),
        )
        for name, module in self._module_ids.items():
            progress("Reading the machine code", module / len(self._module_ids))
            samples = np.flatnonzero(self._modules[:, 0] == module)
            return_addresses = self._return_addresses_in(module)
            if len(samples) + len(return_addresses) == 0 or not symbols.is_readable(name):
                continue
            found = inspection.add_module(
                Path(name),
                code.address[samples],
                None if self._registers is None else self._registers[samples],
                return_addresses,
                times=self._seconds[samples],
                threads=self._thread_of_sample[samples],
            )
            code.module[samples] = found.module
            code.instruction[samples] = found.instruction
            code.line[samples] = found.line
        self._add_python_lines(code, inspection, places)
        bounds = zip(self._threads, self._first_samples, self._first_samples[1:], strict=False)
        return {thread: code.part(start, stop) for thread, start, stop in bounds}

    def _add_python_lines(
        self, code: SampledCode, inspection: Inspection, places: Sequence[Mapping[int, Place]]
    ) -> None:
        for sample in np.flatnonzero(code.address >> PYTHON_ADDRESS_BIT == 1).tolist():
            scan = self._scan_of_thread[self._thread_of_sample[sample]]
            place = places[scan][int(code.address[sample])]
            code.line[sample] = inspection.add_interpreted_line(Frame(place.function, place.file, place.line))

    def _locate(self, memory_map: MemoryMap, addresses: Array) -> tuple[Array, Array]:
        """Returns each address's module, and what it is in that module's file."""
        distinct, which = np.unique(addresses, return_inverse=True)
        which = which.reshape(addresses.shape)
        located = [memory_map.locate(address) for address in distinct.tolist()]
        modules = [self._module_ids.setdefault(module, len(self._module_ids)) for module, _ in located]
        return np.array(modules)[which], np.array([offset for _, offset in located], np.int64)[which]

    def _return_addresses_in(self, module: int) -> Array:
        """Gives each sample's innermost caller in the module, and so the call in `main` for main → pow → its helper."""
        is_in_module = self._modules[:, 1:] == module
        samples = np.flatnonzero(is_in_module.any(axis=1))
        calls: Array = self._addresses[samples, 1 + np.argmax(is_in_module[samples], axis=1)]
        return calls + 1  # The recorded address is the last byte of the call.


def _joined_registers(batches: Sequence[SampleBatch]) -> Array | None:
    """Returns a row for each sample, or None if the recorder or the processor gave no registers."""
    widths = {batch.registers.shape[1] for batch in batches}
    if len(widths) != 1 or widths == {0}:
        return None
    return np.concatenate([batch.registers for batch in batches])
