"""The networks on a CUDA device, against the CPU. Those that need one are skipped without it."""

import copy
import io
import itertools
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn

from binopt import BinaryActiveOptimizer
from binopt.constraints import Count
from binopt.solvers import ExhaustiveSolver, IBOSolver
from binopt.space import Binary, Categorical, Integer, Real, Space
from binopt.surrogates import CNNRegressor, MLPRegressor, TorchRegressor

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
MIXED = [Categorical(list("abc"), shape=6), Real(0, 1, shape=6), Integer(1, 9), Binary(3)]


class Branching(nn.Module):
    """A user's module that is lazy, and branches on its data."""

    def __init__(self, n_columns):
        super().__init__()
        self.layers = nn.Sequential(nn.LazyLinear(8), nn.LayerNorm(8), nn.Dropout(0.1), nn.Tanh())
        self.output = nn.Linear(8, 1)

    def forward(self, rows):
        return self.output(self.layers(rows if rows.max() <= 1 else rows.clamp(max=1)))


CASES = {
    "line": (CNNRegressor(), 48),
    "dropout": (CNNRegressor(dropout=0.2), 20),
    "periodic": (CNNRegressor(Binary((4, 10)), periodic=True), Binary((4, 10))),
    "lattice": (CNNRegressor(Binary((5, 6, 7))), Binary((5, 6, 7))),
    "mixed": (CNNRegressor(MIXED), MIXED),
    "mlp": (MLPRegressor(), 30),
    "linear": (TorchRegressor(), 10),
    "own": (TorchRegressor(Branching), 10),
}


def data(space, n=100):
    X = Space(space).sample(n, np.random.default_rng(0))
    return X, X @ np.cos(np.arange(X.shape[1])) + X[:, 0] * X[:, 1]


def case(name, device="cuda", **parameters):
    model, space = CASES[name]
    settings = {"device": device, "max_epochs": 3, "warm_start": True, "random_state": 0}
    return clone(model).set_params(**settings | parameters), *data(space)


def on_cpu(model):
    return copy.deepcopy(model).set_params(device="cpu")


def assert_close(actual, expected, tolerance=1e-5):  # TF32 is off by about 3e-4
    assert np.linalg.norm(np.subtract(actual, expected)) <= tolerance * np.linalg.norm(expected)


@pytest.fixture(autouse=True)
def _exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


def test_a_fitted_network_names_a_missing_device_and_loses_nothing():
    (model, X, y), (untouched, _, _) = case("mlp", "cpu"), case("mlp", "cpu")
    model.fit(X[:90], y[:90]).set_params(device="cuda:99")
    with pytest.raises(ValueError, match="'cuda:99' cannot be used here"):
        model.predict(X)
    model.set_params(device="cpu:0").fit(X, y)  # another name, so everything is moved
    expected = untouched.fit(X[:90], y[:90]).fit(X, y).predict(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)


@pytest.mark.parametrize("name", ["periodic", "mixed", "mlp"])
def test_a_move_to_another_device_leaves_no_tensor_behind(name):
    model, X, y = case(name, "cpu", max_epochs=1, batch_size=2)
    model.fit(X, y).set_params(device="meta")._follow_device()  # shapes without numbers
    devices = set()

    class Walker(pickle.Pickler):
        def persistent_id(self, part):
            if isinstance(part, torch.Tensor):
                devices.add(part.device.type)
                return "tensor"
            return None

    Walker(io.BytesIO()).dump(vars(model))
    assert devices == {"meta"}
    assert model.module_(torch.zeros(3, 1, X.shape[1], device="meta")).shape == (3, 4)


@needs_gpu
@pytest.mark.parametrize("name", CASES)
def test_the_same_weights_give_what_the_cpu_does(name):
    model, X, y = case(name)
    twin = on_cpu(model.fit(X[:90], y[:90]).fit(X, y))
    for ours, theirs in zip(model.predict(X, True), twin.predict(X, True), strict=True):
        assert_close(ours, theirs)
    assert_close(model.predict_gradient(0.1 + 0.8 * X), twin.predict_gradient(0.1 + 0.8 * X), 1e-4)
    if hasattr(model, "feature_maps"):
        assert_close(model.feature_maps(X), twin.feature_maps(X))
    assert all(weight.is_cuda for weight in model.module_.parameters())
    assert not any(weight.is_cuda for weight in twin.module_.parameters())


@needs_gpu
@pytest.mark.parametrize("name", ["line", "periodic", "lattice", "mixed", "mlp", "linear"])
def test_training_and_updates_take_the_cpus_steps(name):
    models = []
    for device in ("cuda", "cpu"):
        model, X, y = case(name, device, max_epochs=2, learning_rate=1e-3)
        model.fit(X[:98], y[:98]).fit(X[:99], y[:99]).set_params(learning_rate=2e-3)
        models.append(model.fit(X, y))
    assert len(models[0].loss_curve_) == 4
    assert_close(*(model.loss_curve_ for model in models), 1e-2)
    assert_close(*(model.predict(X) for model in models), 1e-2)


@needs_gpu
@pytest.mark.parametrize("name", CASES)
def test_a_seed_repeats_even_in_threads_and_leaves_torch_as_it_was(name):
    def predictions(_):
        model, X, y = case(name)
        model.check(X.shape[1])
        return model.fit(X[:90], y[:90]).fit(X, y).predict_gradient(X)

    def torchs_state():
        cudnn, generators = torch.backends.cudnn, (torch.get_rng_state, torch.cuda.get_rng_state)
        settings = cudnn.allow_tf32, cudnn.deterministic, torch.get_float32_matmul_precision()
        return [state().tolist() for state in generators], settings, torch.cuda.current_stream()

    before = torchs_state()
    expected = predictions(0)
    assert torchs_state() == before
    torch.rand(3, device="cuda")
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(predictions, range(3))), [expected] * 3)


@needs_gpu
def test_each_step_drops_other_units():
    settings = {"batch_size": 1, "learning_rate": 1e-12, "validation_fraction": 0, "max_epochs": 5}
    model, X, y = case("dropout", **settings)
    assert len(np.unique(np.round(model.fit(X[:1], y[:1]).loss_curve_, 6))) == 5


@needs_gpu
@pytest.mark.parametrize("name", ["dropout", "mixed", "mlp", "linear"])
def test_copies_go_on_as_the_original_does(name):
    model, X, y = case(name)
    model.fit(X[:90], y[:90])
    for twin in [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]:
        assert len(twin.fit(X, y).loss_curve_) == 4
        np.testing.assert_array_equal(twin.predict(X), copy.deepcopy(model).fit(X, y).predict(X))
    np.testing.assert_array_equal(twin.predict(X), model.fit(X, y).predict(X))


@needs_gpu
@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_warm_start_goes_on_on_another_device(devices):
    model, X, y = case("line", devices[0], learning_rate=1e-3)
    twin = copy.deepcopy(model.fit(X[:99], y[:99])).set_params(device=devices[1])
    assert_close(twin.fit(X, y).predict(X), model.fit(X, y).predict(X), 1e-3)


WITHOUT_A_GPU = """
import pickle, sys, numpy, pytest
model, X, expected, optimizer = pickle.load(sys.stdin.buffer)
for use in (lambda: model.predict(X), optimizer.ask):
    with pytest.raises(ValueError, match="'cuda' cannot be used here"):
        use()
numpy.testing.assert_allclose(model.set_params(device="cpu").predict(X), expected, atol=1e-4)
optimizer.set_params(surrogate__device="cpu").ask()
assert len(optimizer.yi) == len(X)
"""


@needs_gpu
def test_a_pickle_loads_where_there_is_no_gpu():
    model, X, y = case("line")
    optimizer = BinaryActiveOptimizer(48, surrogate=model).fit(X, y)
    optimizer.ask()
    saved = pickle.dumps((model.fit(X, y), X, model.predict(X), optimizer))
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", WITHOUT_A_GPU], input=saved, env=environment, check=True)


@needs_gpu
@pytest.mark.parametrize("solver", [IBOSolver(), ExhaustiveSolver(), ExhaustiveSolver(n_jobs=1)])
@pytest.mark.parametrize("n_ones", [None, 5])
def test_solvers_find_the_minimum_that_brute_force_on_the_cpu_does(solver, n_ones):
    model = CNNRegressor(max_epochs=20, device="cuda", random_state=0).fit(*data(15))
    rows = np.array([r for r in itertools.product([0, 1], repeat=15) if n_ones in (None, sum(r))])
    expected = on_cpu(model).predict(rows)
    space = Space(15, constraints=[Count(1, low=n_ones, high=n_ones)] if n_ones else [])
    found, values = solver.solve(model, space, random_state=0)
    np.testing.assert_array_equal(found[0], rows[expected.argmin()])
    assert_close(values[0], expected.min())


@needs_gpu
@pytest.mark.parametrize(("space", "solver"), [(24, "ibo"), (14, "exhaustive"), (MIXED, "ibo")])
def test_an_optimizer_beats_chance_and_looking_changes_nothing(space, solver):
    def run(look):
        surrogate = CNNRegressor(max_epochs=20, device="cuda")
        optimizer = BinaryActiveOptimizer(space, surrogate=surrogate, solver=solver, random_state=0)
        for _ in range(20):
            designs = optimizer.ask(3)
            for design, row in zip(designs, Space(space).transform(designs), strict=True):
                optimizer.tell(design, row @ np.cos(np.arange(len(row))))
                if look:
                    optimizer.predict(designs)
        return optimizer.yi

    values, rows = run(look=False), data(space, 1000)[0]
    assert min(values) < np.quantile(rows @ np.cos(np.arange(rows.shape[1])), 0.002)
    np.testing.assert_array_equal(run(look=True), values)


@needs_gpu
@pytest.mark.parametrize("shape", [(1000,), (100, 100), (21, 21, 21)])
def test_memory_is_bounded_for_large_designs_and_many_rows(shape):
    X, y = data(Binary(shape), 1000)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    model = CNNRegressor(Binary(shape), max_epochs=1, device="cuda").fit(X[:50], y[:50])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.predict_gradient, [X] * 4))
    assert torch.cuda.max_memory_allocated() - before < 3e9


@needs_gpu
def test_memory_does_not_grow_with_the_number_of_fits():
    model, X, y = case("line")
    reserved = []
    for n in range(40, 100):
        model = copy.deepcopy(model).fit(X[:n], y[:n])
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] - reserved[10] < 3e7
