"""What is wanted of the results."""

from dataclasses import dataclass

from binopt._study._settings import check_choice

SIGNS = {"minimize": 1, "maximize": -1}


@dataclass(frozen=True)
class Goal:
    """The direction in which a value is better. A value times `sign` is a loss, to be minimised."""

    direction: str = "minimize"

    def __post_init__(self) -> None:
        check_choice("direction", self.direction, SIGNS)

    @property
    def sign(self) -> int:
        return SIGNS[self.direction]
