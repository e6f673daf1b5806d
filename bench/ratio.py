from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    work: str
    against: str
    measured: float
    target: float
    note: str = ""  # the two times, and whether the answers agreed
    at_most: bool = False  # the target is a ceiling, not a floor

    @property
    def met(self) -> bool:
        return self.measured <= self.target if self.at_most else self.measured >= self.target
