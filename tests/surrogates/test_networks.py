from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.flop_counter import FlopCounterMode

from binopt import BinaryActiveOptimizer
from binopt.space import Binary, Categorical, Real, Space
from binopt.surrogates import CNNRegressor, MLPRegressor, TorchRegressor
from binopt.surrogates._layers import CategoryEmbedding


def bits(n, n_columns, seed=0):
    return np.random.default_rng(seed).integers(2, size=(n, n_columns)).astype(float)


def interfaces(X):
    return np.abs(np.diff(X)).sum(axis=1)


def test_the_default_module_is_least_squares():
    X, weights = bits(200, 5), np.array([1, -2, 0, 3, 0.5])
    model = TorchRegressor(weight_decay=0, learning_rate=0.02, random_state=0).fit(X, X @ weights)
    np.testing.assert_allclose(model.predict_gradient(X[:1])[0], weights, atol=0.01)


def test_a_module_with_batch_norm_and_dropout_predicts_steadily():
    def factory(n):
        layers = nn.Linear(n, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 1)
        return nn.Sequential(*layers)

    X = bits(100, 6)
    model = TorchRegressor(factory, n_members=2, max_epochs=15, random_state=0).fit(X, X.sum(1))
    np.testing.assert_allclose(model.predict(X[:1]), model.predict(X)[:1], atol=1e-5)
    assert model.score(X, X.sum(1)) > 0.9


def test_training_stops_early_on_noise_and_keeps_the_best_weights():
    X, noise = bits(100, 20), np.random.default_rng(1).normal(size=100)
    model = MLPRegressor(patience=10, random_state=0).fit(X, noise)
    assert len(model.loss_curve_) == len(model.validation_loss_curve_) < 20
    assert model.loss_curve_[-1] < 0.1  # the last epoch knew the noise by heart,
    assert model.score(X, noise) < 0.6  # but the weights are an early epoch's


def test_without_a_validation_split_all_epochs_run():
    model = MLPRegressor(validation_fraction=0, max_epochs=3).fit(bits(9, 3), range(9))
    assert (len(model.loss_curve_), model.validation_loss_curve_) == (3, [])


def test_warm_updates_are_short_and_as_good_as_training_anew():
    X = bits(500, 12)
    y = interfaces(X) + 3 * X[:, 0] * X[:, 7]
    warm = CNNRegressor(n_members=2, max_epochs=30, warm_start=True, random_state=0)
    n_epochs = len(warm.fit(X[:20], y[:20]).loss_curve_)
    stale = warm.score(X[200:], y[200:])
    for n in range(21, 201):
        warm.fit(X[:n], y[:n])
    assert len(warm.loss_curve_) == len(warm.validation_loss_curve_) == n_epochs + 180
    cold = clone(warm).fit(X[:200], y[:200]).score(X[200:], y[200:])
    assert stale < 0.8 < cold - 0.02 < warm.score(X[200:], y[200:])


@pytest.mark.parametrize(("old_sign", "is_update"), [(1, True), (-1, False)])
def test_an_extreme_value_is_an_update_but_other_old_values_are_not(old_sign, is_update):
    X = bits(61, 6)
    y = X @ np.arange(6)
    model = TorchRegressor(learning_rate=0.05, max_epochs=5, warm_start=True, random_state=0)
    model.fit(X[:60], y[:60]).fit(X, np.append(old_sign * y[:60], -100))
    assert len(model.loss_curve_) == (6 if is_update else 10)


def test_with_noise_a_warm_start_begins_anew_once_the_data_have_grown_by_a_fifth():
    X, y = bits(60, 6), np.random.default_rng(1).normal(size=60)
    model = MLPRegressor(max_epochs=2, warm_start=True, noisy=True, random_state=0)
    assert [len(model.fit(X[:n], y[:n]).loss_curve_) for n in (50, 51, 59, 60)] == [2, 3, 4, 2]
    np.testing.assert_array_equal(model.predict(X), clone(model).fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("warm_start", "max_epochs", "n_steps"),
    [(True, "auto", [32, 32]), (True, 3, [48, 80]), (False, "auto", [64, 64])],
)
def test_only_automatic_epochs_with_a_warm_start_bound_the_steps(
    monkeypatch, warm_start, max_epochs, n_steps
):
    monkeypatch.setattr("binopt.surrogates._torch._AUTO_STEPS", (1, 32))
    monkeypatch.setattr("binopt.surrogates._torch._AUTO_EPOCHS", 4)
    X, counts = bits(30, 4), []
    model = TorchRegressor(n_members=1, max_epochs=max_epochs, warm_start=warm_start)

    def count(*_):
        counts[-1] += 1

    with register_optimizer_step_post_hook(count):
        for n in (20, 30):
            counts.append(0)
            model.fit(X[:n], X[:n].sum(axis=1))
    assert counts == n_steps


@pytest.mark.parametrize("shape", [(30,), (6, 7), (5, 5, 5)])
def test_the_cnn_counts_its_multiplications_as_torch_does(shape):
    model, X = CNNRegressor(Binary(shape)), bits(2, np.prod(shape))
    network = model._build(X, 1)
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 1, X.shape[1]))
    assert 2 * model._n_products(network) == pytest.approx(counter.get_total_flops(), rel=0.03)


def test_a_warm_start_with_another_architecture_starts_anew():
    X = bits(30, 6)
    model = CNNRegressor(max_epochs=1, warm_start=True).fit(X, X[:, 0])
    assert model.set_params(n_channels=3).fit(X, X[:, 0]).feature_maps(X).shape == (30, 4, 3, 6)


def test_members_agree_on_the_data_and_not_elsewhere():
    X = bits(300, 10)
    seen, unseen = X[X[:, :3].sum(1) == 0], X[X[:, :3].sum(1) == 3]
    model = MLPRegressor(max_epochs=30, random_state=0).fit(seen, interfaces(seen))
    stds = [model.predict(rows, return_std=True)[1].mean() for rows in (seen, unseen)]
    assert 0 < 2 * stds[0] < stds[1]


def test_one_member_gives_no_uncertainty():
    model = MLPRegressor(n_members=1, max_epochs=1).fit(bits(5, 2), range(5))
    with pytest.raises(ValueError, match="n_members"):
        model.predict(bits(1, 2), return_std=True)


@pytest.mark.parametrize("shape", [(8, 8), (4, 4, 4)])
def test_the_cnn_sees_neighbours_along_the_first_axis(shape):
    X = bits(700, 64)
    y = np.abs(np.diff(X.reshape(-1, *shape), axis=1)).reshape(700, -1).sum(axis=1)
    small = {"kernel_sizes": (3,), "n_members": 1, "max_epochs": 40, "random_state": 0}
    shaped, flat = (CNNRegressor(space, **small) for space in (Binary(shape), None))
    assert shaped.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.8
    assert flat.fit(X[:600], y[:600]).score(X[600:], y[600:]) < 0.3


@pytest.mark.parametrize(
    ("space", "grid"),
    [
        (Binary(), (1,)),
        (Binary((4, 10)), (4, 10)),
        (Categorical(list("abcde"), shape=7), (7,)),
        (Categorical(list("abcd"), shape=(2, 3, 2, 2)), (2, 3, 2)),
    ],
)
def test_feature_maps_have_the_shape_of_the_space(space, grid):
    X = space.transform(space.rvs(6, random_state=0))
    model = CNNRegressor(space, n_channels=5, n_members=2, max_epochs=1).fit(X, range(6))
    assert model.feature_maps(X, layer=0).shape == (6, 2, 5, *grid)


@pytest.mark.parametrize(("shape", "axes"), [((9,), [0]), ((4, 10), [1]), ((2, 3, 3), [0, 1, 2])])
def test_a_periodic_cnn_is_blind_to_shifts_along_long_axes_only(shape, axes):
    X = bits(40, np.prod(shape))
    model = CNNRegressor(Binary(shape), periodic=True, max_epochs=1).fit(X, X[:, 0])
    for axis in range(len(shape)):
        shifted = np.roll(X.reshape(-1, *shape), 1, axis + 1).reshape(X.shape)
        assert np.allclose(model.predict(shifted), model.predict(X), atol=1e-5) == (axis in axes)


def test_the_first_feature_map_changes_only_near_a_flipped_bit():
    X = bits(10, 15)
    model = CNNRegressor(max_epochs=1, random_state=0).fit(X, range(10))
    maps = model.feature_maps([X[0], np.abs(X[0] - np.eye(15)[7])], layer=0)
    changed = np.abs(maps[0] - maps[1]).max(axis=(0, 1)) > 1e-6
    assert np.flatnonzero(changed).tolist() == [5, 6, 7, 8, 9]


@pytest.mark.parametrize("n_categories", [3, 4, 5, 9])
def test_each_code_selects_its_own_embedding(n_categories):
    codes = Categorical(range(n_categories)).codes
    embedding = CategoryEmbedding(2, *codes.shape)
    embedded = embedding(torch.tensor(codes, dtype=torch.float32)[:, None])
    torch.testing.assert_close(embedded.transpose(0, 1), embedding.vectors)


def test_predicting_in_threads_and_chunks_changes_nothing():
    X = bits(2000, 16)
    model = CNNRegressor(max_epochs=1).fit(X[:50], range(50))
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict, np.array_split(X, 13)))
    np.testing.assert_allclose(np.concatenate(parts), model.predict(X), atol=1e-4)


def test_fitting_in_threads_gives_what_fitting_alone_does():
    def predictions(_):
        model = MLPRegressor(dropout=0.2, max_epochs=2, random_state=0)
        return model.fit(bits(30, 5), range(30)).predict(bits(4, 5))

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(predictions, range(3))), [predictions(0)] * 3)


@pytest.mark.parametrize("model", [CNNRegressor(), TorchRegressor(lambda n: nn.LazyLinear(1))])
def test_torchs_default_precision_does_not_matter(model):
    X = bits(50, 3)
    torch.set_default_dtype(torch.float64)
    try:
        model.set_params(max_epochs=30, learning_rate=0.02, random_state=0).fit(X, X[:, 0])
        assert model.score(X, X[:, 0]) > 0.9
    finally:
        torch.set_default_dtype(torch.float32)


def test_fitting_and_gradients_work_where_the_caller_turned_gradients_off():
    X = bits(50, 3)
    with torch.no_grad():
        model = MLPRegressor(max_epochs=10, random_state=0).fit(X, X[:, 0])
        assert model.predict_gradient(np.full((1, 3), 0.5)).argmax() == 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CNNRegressor(kernel_sizes=(4,)), "odd"),
        (CNNRegressor(Binary(5)), "4 columns"),
        (CNNRegressor(dropout=1), "dropout"),
        (CNNRegressor(device="abacus"), "abacus"),
        (MLPRegressor(hidden_sizes=(0,)), "hidden_sizes"),
        (MLPRegressor(warm_start="yes"), "warm_start"),
        (MLPRegressor(noisy="yes"), "noisy"),
        (MLPRegressor(max_epochs=0), "max_epochs"),
        (TorchRegressor(nn.Linear(4, 1)), "a new module at each call"),
        (TorchRegressor(lambda n, shared=nn.Linear(4, 1): shared), "sharing nothing"),  # noqa: B008
        (TorchRegressor(lambda n: nn.Linear(n, 2)), "one value a row"),
    ],
)
def test_wrong_parameters_are_named(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(bits(8, 4), range(8))


@pytest.mark.parametrize(
    ("blocks", "grid", "n_channels"),
    [
        ([Categorical(range(3), shape=6), Real(0, 1), Real(0, 1, shape=6)], (6,), 3),
        ([Real(0, 1, shape=(6, 2)), Binary(6), Binary(2)], (6,), 3),
        ([Binary((3, 4)), Real(0, 1, shape=(3, 4))], (3, 4), 2),
        ([Binary(), Real(0, 1), Real(0, 1)], (1,), 3),
    ],
)
def test_blocks_of_one_shape_are_channels_of_one_grid(blocks, grid, n_channels):
    rows = Space(blocks).sample(20, np.random.default_rng(0))
    model = CNNRegressor(blocks, kernel_sizes=[1], max_epochs=1, random_state=0)
    model.fit(rows, rows.sum(axis=1))
    assert model.feature_maps(rows).shape[3:] == grid
    assert model.module_.coding.n_channels == n_channels
    assert model.predict_gradient(rows).any(axis=0).all()  # every column reaches the output


@pytest.mark.parametrize(
    ("surrogate", "message"),
    [
        (nn.Linear(4, 1), "TorchRegressor"),
        (nn.Linear, "TorchRegressor"),
        (TorchRegressor(lambda: nn.Linear(4, 1)), "one argument, n_columns"),
        (TorchRegressor(nn.Linear), "one argument, n_columns.*out_features"),
    ],
)
def test_a_module_passed_wrongly_is_refused_before_the_first_design(surrogate, message):
    with pytest.raises(TypeError, match=message):
        BinaryActiveOptimizer(4, surrogate=surrogate).ask()
