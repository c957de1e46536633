import numpy as np
import pytest
import torch

from binopt.solvers import ExhaustiveSolver, IBOSolver
from binopt.surrogates import CNNRegressor


class Wavy:
    """A smooth function with a known gradient, and no relation to torch."""

    def __init__(self, n_bits, scale=1.0, offset=0.0):
        self.weights = np.random.default_rng(3).normal(size=(n_bits, 6))
        self.scale, self.offset = scale, offset
        self.gradient_shapes = []

    def predict(self, rows):
        return self.scale * np.sin(rows @ self.weights).sum(axis=1) + self.offset

    def predict_gradient(self, rows):
        self.gradient_shapes.append(rows.shape)
        return self.scale * np.cos(rows @ self.weights) @ self.weights.T


@pytest.mark.parametrize("learning_rate", [0.25, 0.7, 2.0])
def test_the_published_update_is_torchs_adam_from_the_rounded_design(learning_rate):
    model, starts = Wavy(10), np.random.default_rng(0).integers(2, size=(5, 10)).astype(float)
    solver = IBOSolver(
        population_size=5, n_iterations=20, learning_rate=learning_rate, rounding="paper"
    )
    trace = solver.trace(model, 10, starts=starts)

    z = torch.tensor(starts, requires_grad=True)
    adam = torch.optim.Adam([z], lr=learning_rate, eps=0)
    for soft_rows, rows in zip(trace.soft_rows[1:], trace.rows[1:], strict=True):
        adam.zero_grad()
        torch.sin(z @ torch.tensor(model.weights)).sum().backward()
        z.data = (z.data >= 0.5).double()
        adam.step()
        z.data.clamp_(0, 1)
        np.testing.assert_allclose(soft_rows, z.data, atol=1e-9)
        np.testing.assert_array_equal(rows, z.data >= 0.5)


@pytest.mark.parametrize("rounding", ["paper", "annealed"])
@pytest.mark.parametrize(("scale", "offset"), [(1, -100), (1, 100), (2.0**-80, 0), (2.0**80, 0)])
def test_the_path_is_the_same_for_values_of_any_sign_and_size(rounding, scale, offset):
    solver = IBOSolver(population_size=6, rounding=rounding)
    plain, moved = (
        solver.trace(model, 12, random_state=0) for model in (Wavy(12), Wavy(12, scale, offset))
    )
    np.testing.assert_array_equal(plain.rows, moved.rows)


def test_the_trace_holds_the_models_values_and_the_solution():
    model, solver = Wavy(14), IBOSolver(population_size=7, n_iterations=9, rounding="paper")
    trace = solver.trace(model, 14, random_state=5)
    assert trace.rows.shape == trace.soft_rows.shape == (10, 7, 14)
    assert model.gradient_shapes == [(7, 14)] * 9  # all starts in one call a step
    np.testing.assert_allclose(trace.soft_values[4], model.predict(trace.soft_rows[4]))
    assert solver.solve(model, 14, random_state=5)[1][0] == pytest.approx(trace.values.min())


def test_a_trained_cnn_is_inverted_to_its_enumerated_minimum():
    X = np.random.default_rng(0).integers(2, size=(200, 14)).astype(float)
    model = CNNRegressor(max_epochs=10, random_state=0).fit(X, Wavy(14).predict(X / 2))
    found = IBOSolver().solve(model, 14, n=3, random_state=0)[0]
    np.testing.assert_array_equal(found[0], ExhaustiveSolver().solve(model, 14)[0][0])


def test_an_unknown_rounding_is_named():
    with pytest.raises(ValueError, match="nearest"):
        IBOSolver(rounding="nearest").solve(Wavy(3), 3)
