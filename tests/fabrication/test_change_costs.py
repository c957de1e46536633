import numpy as np
import pytest

from binopt import BinaryActiveOptimizer
from binopt.constraints import Count
from binopt.fabrication import change_costs, predicted_change_costs
from binopt.space import Binary, Categorical, Integer, Real, Space


def test_each_flip_costs_its_weight_whatever_the_constraints():
    weights = np.random.default_rng(0).normal(size=(15, 20))
    space = Space(Binary((15, 20)), constraints=[Count(1, low=100, high=100)])
    [x] = space.rvs(1, 0)
    costs = change_costs(lambda x: (weights * x).sum(), x, space, direction="maximize")
    assert costs == pytest.approx(weights * (2 * x - 1))


def test_each_kind_of_site_has_its_own_changes():
    space = {
        "metal": Categorical(["Ag", "Au", "Cu"], shape=2),
        "n": Integer(3, 9, shape=2),
        "width": Real(0, 200, shape=2),
        "pH": Real(6, 8, step=0.5),
    }
    x = {"metal": ["Ag", "Cu"], "n": [3, 5], "width": [200, 50], "pH": 7}
    prices = {"Ag": 1, "Au": 7, "Cu": 3}

    def func(x):
        return sum(map(prices.get, x["metal"])) + x["n"] @ [1, 10] - x["width"].sum() + x["pH"]

    assert change_costs(func, x, space, key="metal").tolist() == [2, -2]
    assert change_costs(func, x, space, key="n").tolist() == [1, -10]
    assert change_costs(func, x, space, key="width").tolist() == [2, -2]
    assert change_costs(func, x, space, key="pH") == -0.5
    with pytest.raises(ValueError, match=r"one of \['metal', 'n', 'width', 'pH'\]"):
        change_costs(func, x, space)


def test_a_change_that_fails_has_no_cost():
    def func(x):
        return None if x[0] else x.sum()

    assert change_costs(func, [0, 0], Binary(2)) == pytest.approx([np.nan, 1], nan_ok=True)
    with pytest.raises(ValueError, match="itself has no value"):
        change_costs(func, [1, 0], Binary(2))
    with pytest.raises(ValueError, match="one number"):
        change_costs(lambda x: {"y": 1}, [1, 0], Binary(2))


def test_the_model_predicts_the_costs_of_the_winner():
    weights = np.array([[4, -3, 2], [-1, 5, 0.5]])
    optimizer = BinaryActiveOptimizer(Binary((2, 3)), direction="maximize", random_state=0)
    designs = [*Binary((2, 3)).rvs(30, 0), weights > 0]
    optimizer.tell(designs, [(weights * x).sum() for x in designs])
    assert predicted_change_costs(optimizer) == pytest.approx(abs(weights), abs=0.5)


def test_several_objectives_are_refused():
    optimizer = BinaryActiveOptimizer(2, objective=["a", "b"])
    optimizer.tell([0, 1], {"a": 1, "b": 2})
    with pytest.raises(ValueError, match="needs one objective"):
        predicted_change_costs(optimizer)
