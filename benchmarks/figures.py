"""A measured figure beside its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    limit: float | None = None  # without one, it is only reported
    detail: str = ""
    at_least: bool = False  # the limit is a floor

    @property
    def missed(self) -> bool:
        if self.limit is None:
            return False
        is_met = self.value >= self.limit if self.at_least else self.value <= self.limit
        return not is_met  # so that a figure that is NaN misses

    def __str__(self) -> str:
        value = f"{self.value:.3g}{self.unit}"
        target = ""
        verdict = ""
        if self.limit is not None:
            target = f"at {'least' if self.at_least else 'most'} {self.limit:g}{self.unit}"
            verdict = "MISSED" if self.missed else "ok"
        return f"  {self.name:<52}{value:>9}  {target:<17}{verdict:<8}{self.detail}"
