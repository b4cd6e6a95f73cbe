"""The processor packages' energy counters, where the kernel lets users read them."""

from contextlib import suppress
from pathlib import Path

NO_ENERGY = "this machine reports no energy, or only to root (/sys/class/powercap)"


class EnergyMeter:
    def __init__(self, root: Path = Path("/sys/class/powercap")) -> None:
        self._ranges: dict[Path, int] = {}
        for zone in root.glob("intel-rapl:*"):
            with suppress(OSError, ValueError):
                # The other zones are parts of a package, or contain it.
                if (zone / "name").read_text().startswith("package") and (zone / "energy_uj").read_text():
                    self._ranges[zone / "energy_uj"] = int((zone / "max_energy_range_uj").read_text())

    def read(self) -> list[int]:
        return [int(file.read_text()) for file in self._ranges]

    def joules_since(self, before: list[int]) -> float | None:
        steps = zip(before, self.read(), self._ranges.values(), strict=True)
        return sum((now - then) % (wrap + 1) for then, now, wrap in steps) / 1e6 if before else None
