from dataclasses import dataclass

from service import Json


@dataclass
class Traffic:
    """What one adapter sent, and the kinds of step that it took."""

    reads: list[Json]
    writes: list[Json]
    kinds: set[str]

    @property
    def requests(self) -> list[Json]:
        return self.reads + self.writes
