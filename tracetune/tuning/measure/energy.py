"""The processor packages' energy counters, where the kernel lets users read them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

NO_ENERGY = "this machine reports no energy, or only to root (/sys/class/powercap)"


@dataclass
class Energy:
    joules: float | None = None  # None where no counter can be read


class EnergyMeter:
    def __init__(self, root: Path = Path("/sys/class/powercap"), interval_s: float = 10.0) -> None:
        """A counter holds 65 kJ or more, so a busy server wraps it within minutes. It is read well before that."""
        self._interval_s = interval_s
        self._largest_values: dict[Path, int] = {}  # by the counter's file; beyond it, the counter wraps to 0
        for zone in root.glob("intel-rapl:*"):
            counter = zone / "energy_uj"
            with suppress(OSError, ValueError):
                # The other zones are parts of a package or contain it, so they would count its energy twice.
                is_package = (zone / "name").read_text().startswith("package")
                if is_package and counter.read_text():
                    self._largest_values[counter] = int((zone / "max_energy_range_uj").read_text())

    @property
    def is_readable(self) -> bool:
        return bool(self._largest_values)

    @contextmanager
    def measuring(self) -> Iterator[Energy]:
        """Gives the energy that is used until the block ends."""
        energy = Energy()
        if not self.is_readable:
            yield energy
            return
        has_ended = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(self._read(), energy, has_ended))
        watcher.start()
        try:
            yield energy
        finally:
            has_ended.set()
            watcher.join()

    def _read(self) -> list[int]:
        """Returns the microjoules of each package."""
        return [int(counter.read_text()) for counter in self._largest_values]

    def _watch(self, readings: list[int], energy: Energy, has_ended: threading.Event) -> None:
        microjoules = 0
        is_last = False
        while not is_last:
            is_last = has_ended.wait(self._interval_s)
            earlier_readings = readings
            readings = self._read()
            for before, now, largest in zip(earlier_readings, readings, self._largest_values.values(), strict=True):
                microjoules += (now - before) % (largest + 1)
        energy.joules = microjoules / 1e6
