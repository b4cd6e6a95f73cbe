"""The processor packages' energy counters, where the kernel lets users read them."""

from contextlib import suppress
from pathlib import Path

NO_ENERGY = "this machine reports no energy, or only to root (/sys/class/powercap)"


class EnergyMeter:
    def __init__(self, root: Path = Path("/sys/class/powercap")) -> None:
        self._largest_values: dict[Path, int] = {}  # by the counter's file; beyond it, the counter wraps to 0
        for zone in root.glob("intel-rapl:*"):
            counter = zone / "energy_uj"
            with suppress(OSError, ValueError):
                # The other zones are parts of a package or contain it, so they would count its energy twice.
                is_package = (zone / "name").read_text().startswith("package")
                if is_package and counter.read_text():
                    self._largest_values[counter] = int((zone / "max_energy_range_uj").read_text())

    def read(self) -> list[int]:
        """Returns the microjoules of each package. The list is empty if no counter can be read."""
        return [int(counter.read_text()) for counter in self._largest_values]

    def joules_since(self, earlier_reading: list[int]) -> float | None:
        if not earlier_reading:
            return None
        microjoules = 0
        for before, now, largest in zip(earlier_reading, self.read(), self._largest_values.values(), strict=True):
            microjoules += (now - before) % (largest + 1)
        return microjoules / 1e6
