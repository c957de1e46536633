"""What every surrogate must do."""

import copy
import pickle

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from binopt import surrogates

QUICK = {"max_epochs": 8, "n_members": 2, "learning_rate": 0.02, "random_state": 0}
NAMES = [n for n in surrogates.__all__ if hasattr(getattr(surrogates, n), "get_params")]


def make(name):
    model = getattr(surrogates, name)()
    return model.set_params(**{key: QUICK[key] for key in QUICK.keys() & model.get_params()})


@pytest.fixture(params=NAMES)
def model(request):
    return make(request.param)


@pytest.fixture
def data():
    X = np.random.default_rng(1).integers(2, size=(300, 8)).astype(float)
    return X, X @ np.arange(-3.0, 5.0)


@parametrize_with_checks([make(name) for name in NAMES])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (-1e-9, 0), (1e20, 0), (1e-3, 1e6)])
def test_learns_in_any_units(model, data, scale, offset):
    X, y = data[0], scale * data[1] + offset
    assert model.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9


def test_constant_values_are_predicted(model, data):
    predictions = model.fit(data[0], np.full(300, 7e-5)).predict(data[0])
    np.testing.assert_allclose(predictions, 7e-5, rtol=1e-9)


def test_gradient_matches_finite_differences(model, data):
    if not hasattr(model, "predict_gradient"):
        pytest.skip("It offers no gradient.")
    model.fit(*data)
    rows, step = np.random.default_rng(2).random((5, 8)), 0.003
    slopes = [model.predict(rows + d) - model.predict(rows - d) for d in step * np.eye(8)]
    expected = np.transpose(slopes) / (2 * step)
    np.testing.assert_allclose(model.predict_gradient(rows), expected, atol=0.05)


def test_works_in_a_pipeline_in_a_grid_search(model, data):
    pipeline = make_pipeline(StandardScaler(), model)
    grid = {f"{pipeline.steps[-1][0]}__random_state": [0, 1]}
    assert GridSearchCV(pipeline, grid, cv=2).fit(*data).best_score_ > 0.9


def test_repeats_itself_and_leaves_global_state_alone(model, data):
    before = pickle.dumps(np.random.get_state()), torch.get_rng_state(), torch.get_num_threads()  # noqa: NPY002
    first = model.fit(*data).predict(data[0])
    np.testing.assert_array_equal(model.fit(*data).predict(data[0]), first)
    assert pickle.dumps(np.random.get_state()) == before[0]  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), before[1])
    assert torch.get_num_threads() == before[2]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_goes_on_as_the_original_does(model, data, duplicate):
    X, y = data
    twin = duplicate(model.set_params(warm_start=True).fit(X[:295], y[:295]))
    np.testing.assert_array_equal(twin.fit(X, y).predict(X), model.fit(X, y).predict(X))


def test_a_warm_start_on_other_values_learns_them(model, data):
    X, y = data
    model.set_params(warm_start=True).fit(X, y)
    assert model.fit(X, -y).score(X, -y) > 0.9
