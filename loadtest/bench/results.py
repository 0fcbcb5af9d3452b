"""What a row of the benchmark finds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Plan(NamedTuple):
    contenders: list[str]
    seconds: int
    rounds: int


@dataclass
class Figures:
    """One contender in one row: a turn, or the medians of its turns."""

    rate: float
    cpu_us: float
    p99_ms: float
    bytes: float  # a response, with its head
    load_core: float  # these five are shares of 1
    other_work: float  # of the server core, taken by other programs
    from_origin: float
    logged: float
    unchanged: float


@dataclass
class Verdict:
    what: str
    value: float
    unit: str
    must_be: Literal["at least", "under"]
    target: float
    met: bool = field(init=False)

    def __post_init__(self) -> None:
        self.met = self.value >= self.target if self.must_be == "at least" else self.value < self.target


@dataclass
class Result:
    title: str
    contenders: dict[str, Figures] = field(default_factory=dict)
    turns: dict[str, list[Figures]] = field(default_factory=dict)
    scored_by: Literal["rate", "CPU time"] | None = None
    details: dict[str, float | str] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)

    def score(self, name: str) -> float:
        """Requests a second: as measured, or for each second of the server's CPU time."""
        figures = self.contenders[name]
        return figures.rate if self.scored_by == "rate" else 1e6 / figures.cpu_us
