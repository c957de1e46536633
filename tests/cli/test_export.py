"""One design as a file for fabrication."""

from pathlib import Path

import gdstk
import numpy as np
import pytest
from PIL import Image

from binopt import BinaryActiveOptimizer
from binopt.space import Binary, Categorical, Integer

WINNER, OTHER = [[1, 1, 0], [0, 1, 0]], [[0, 0, 0], [0, 0, 1]]


@pytest.fixture
def mask(binopt):
    BinaryActiveOptimizer(Binary((2, 3)), storage="m.db").tell([OTHER, WINNER], [2, 1])


def test_the_winner_or_a_chosen_trial_is_written_as_a_mask(binopt, mask):
    binopt("export m.db -o m.gds --pitch 50 --layer 7")
    (cell,) = gdstk.read_gds("m.gds").cells
    assert {polygon.layer for polygon in cell.polygons} == {7}
    assert cell.area() == pytest.approx(3 * 0.05**2)
    binopt("export m.db -o m.png --trial 0 --value 0")
    assert np.array(Image.open("m.png")).tolist() == OTHER  # white where nothing is drawn
    binopt("export m.db -o m.csv --as grid")
    assert np.loadtxt("m.csv", delimiter=",").tolist() == WINNER


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.db -o m.gds", "--pitch"),
        ("m.db -o m.csv --trial 0", "--as"),
        ("m.db -o m.png --trial 2", "no trial 2"),
        ("m.db -o m.png --value 2", "--value"),
        ("m.db -o m.csv --as stack --thickness 5", "shape (2, 3)"),
        ("m.db -o m.db --as gds --pitch 5 --force", "the study itself"),
        ("run.db -o m.png", "no winner"),
    ],
)
def test_a_mistake_writes_nothing(binopt, mask, line, message):
    assert message in binopt.fails(f"export {line}")
    assert [path.name for path in Path().glob("m.*")] == ["m.db"]


def test_a_stack_is_a_table_with_like_neighbours_merged(binopt):
    space = {"layers": Categorical(["Ag", "SiO2"], shape=3), "nm": Integer(5, 99, shape=3)}
    x = {"layers": ["Ag", "SiO2", "SiO2"], "nm": [10, 20, 35]}
    BinaryActiveOptimizer(space, storage="s.db").tell(x, 1)
    for option, expected in [("", [10, 55]), ("--thickness 50", [50, 100])]:
        binopt(f"export s.db -o s.csv --as stack --force {option}")
        rows = [line.split(",") for line in Path("s.csv").read_text().split()[1:]]
        assert [(name, float(nm)) for _, name, nm in rows] == [
            ("Ag", expected[0]),
            ("SiO2", expected[1]),
        ]
