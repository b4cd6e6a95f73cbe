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
        return self.limit is not None and not (self.value >= self.limit if self.at_least else self.value <= self.limit)

    def __str__(self) -> str:
        target = "" if self.limit is None else f"at {'least' if self.at_least else 'most'} {self.limit:g}{self.unit}"
        verdict = "" if self.limit is None else "MISSED" if self.missed else "ok"
        return f"  {self.name:<46}{f'{self.value:.3g}{self.unit}':>9}  {target:<17}{verdict:<8}{self.detail}"
