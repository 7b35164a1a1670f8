"""A benchmark's sizes, and the figures that it reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    clusters: int
    in_flight: int
    operation_seconds: int
    # For the benchmarks that run with vendor quotas enforced.
    in_account: int
    vendors: tuple[str, ...]


@dataclass(frozen=True)
class Figure:
    """With a baseline, the target is on the ratio to it."""

    what: str
    value: float
    unit: str
    baseline: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    def __str__(self) -> str:
        line, judged = f"  {self.what:<54}{self.value:>10,.2f} {self.unit:<6}", self.value
        if self.baseline is not None:
            judged = self.value / self.baseline
            line += f"baseline {self.baseline:,.2f}, ratio {judged:.2f}  "
        if self.at_most is not None:
            line += f"at most {self.at_most}: {'met' if judged <= self.at_most else 'MISSED'}"
        if self.at_least is not None:
            line += f"at least {self.at_least}: {'met' if judged >= self.at_least else 'MISSED'}"
        return line.rstrip()
