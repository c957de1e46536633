"""The Gaussian process against finite differences, direct sums and scikit-learn's own."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from binopt.objectives import get_benchmark
from binopt.space import Binary, Categorical, Integer, Real, Space, as_space
from binopt.surrogates import DEFAULT_KERNEL, GPRegressor
from binopt.surrogates._gp import _fitting
from binopt.surrogates._gp._process import (
    GaussianPosterior,
    Process,
    negative_log_marginal_likelihood,
)
from binopt.surrogates._gp._terms._spectrum import _transform
from binopt.surrogates._gp._terms._windows import add_matches
from binopt.surrogates._gp._warp import Warp

SPACES = [
    Binary(12),
    Binary((3, 6)),
    {"material": Categorical([1, 2, 3], shape=6), "nm": Real(1, 9, shape=6), "n": Integer(1, 5)},
]


def random_case(blocks, n=20):
    space, rng = Space(blocks), np.random.default_rng(0)
    process = Process(space.blocks, DEFAULT_KERNEL, True, np.dtype(float))
    z = rng.normal(scale=0.5, size=process.n_parameters)
    return process, space.sample(n, rng), rng.normal(size=n), z


def sample(problem, n, seed=0):
    rows = as_space(problem.space).sample(n, np.random.default_rng(seed))
    return rows, problem.evaluate_rows(rows)


@pytest.mark.parametrize("blocks", SPACES, ids=repr)
def test_the_gradient_of_the_evidence_matches_finite_differences(blocks):
    process, rows, values, z = random_case(blocks)
    loss = process.loss(rows, values)
    expected = [(loss(z + d)[0] - loss(z - d)[0]) / 2e-5 for d in 1e-5 * np.eye(len(z))]
    np.testing.assert_allclose(loss(z)[1], expected, atol=1e-3)


@pytest.mark.parametrize("blocks", SPACES, ids=repr)
def test_the_posterior_is_the_conditional_of_the_joint_normal(blocks):
    process, rows, values, z = random_case(blocks)
    posterior, warp = process.condition(rows[:15], values[:15], z)
    joint = process.kernel.gram(process.kernel.designs(rows, z), process.theta(z))[0]
    assert np.linalg.eigvalsh(joint).min() > -1e-9
    known = joint[:15, :15] + posterior.noise * np.eye(15)
    weights = np.linalg.solve(known, joint[:15, 15:]).T
    mean, std = posterior.mean_std(rows[15:])
    np.testing.assert_allclose(mean, weights @ warp.targets, atol=1e-5)
    variances = np.diag(joint[15:, 15:] - weights @ joint[:15, 15:])
    np.testing.assert_allclose(std**2, variances, atol=1e-5)

    evidence = multivariate_normal(cov=known).logpdf(warp.targets) + warp.log_jacobian
    loss = process.loss(rows[:15], values[:15])(z)[0]
    assert loss - z @ z / 2 + 7.5 * np.log(2 * np.pi) == pytest.approx(-evidence, abs=1e-4)
    assert posterior.negative_log_likelihood() - warp.log_jacobian == pytest.approx(
        loss - z @ z / 2, abs=1e-4
    )


@pytest.mark.parametrize("blocks", SPACES, ids=repr)
def test_the_kriging_believer_is_told_the_predictions(blocks):
    process, rows, values, z = random_case(blocks, 30)
    before = process.condition(rows[:15], values[:15], z)[0]
    targets = np.append(before.targets, before.mean_std(rows[15:22])[0])
    told = GaussianPosterior(process.kernel, process.theta(z), before.noise, rows[:22], targets)
    after = before.condition_on(rows[15:19]).condition_on(rows[19:22])
    np.testing.assert_allclose(after.mean_std(rows), told.mean_std(rows), atol=1e-6)


def test_several_columns_are_independent_processes():
    process, rows, _, z = random_case(SPACES[0])
    kernel, theta, targets = process.kernel, process.theta(z), rows[:, :3] - 0.5
    gram = kernel.gram(kernel.designs(rows, theta), theta)[0]
    loss, d_gram, _ = negative_log_marginal_likelihood(gram, 0.1, targets)
    apart = [negative_log_marginal_likelihood(gram, 0.1, column) for column in targets.T]
    assert loss == pytest.approx(sum(each[0] for each in apart))
    np.testing.assert_allclose(d_gram, sum(each[1] for each in apart), atol=1e-9)
    both, last = (GaussianPosterior(kernel, theta, 0.1, rows, t) for t in (targets, targets[:, 2]))
    mean = both.condition_on(1 - rows[:2]).mean_std(1 - rows)[0]
    np.testing.assert_allclose(mean[:, 2], last.mean_std(1 - rows)[0], atol=1e-9)


@settings(max_examples=20, deadline=None)
@given(st.integers(1, 6), st.integers(1, 9), st.integers(1, 200), st.integers(0, 99))
def test_matching_windows_are_counted(n_windows, n, n_others, seed):
    rng = np.random.default_rng(seed)
    codes, others = (rng.integers(3, size=(n_windows, k), dtype=np.int16) for k in (n, n_others))
    total = np.ones((n, n_others))
    add_matches(total, codes, others, np.float64(0.5))
    np.testing.assert_array_equal(total, 1 + (codes[..., None] == others[:, None]).sum(axis=0) / 2)


@pytest.mark.parametrize("z", [-6, 6])
def test_extreme_hyperparameters_of_a_long_sequence_fit_single_precision(z):
    space = Space(1000)
    process = Process(space.blocks, DEFAULT_KERNEL, False, np.dtype("float32"))
    rows = np.vstack([space.sample(4, np.random.default_rng(0)), np.arange(1000) < 500])
    with np.errstate(over="raise", invalid="raise"):
        loss, gradient = process.loss(rows, np.arange(5.0))(np.full(process.n_parameters, z))
    assert np.isfinite([loss, *gradient]).all()


def test_the_compiled_transform_is_the_sum_of_waves():
    steps, angles = np.random.default_rng(0).normal(size=(2, 9, 4))
    real, imag = _transform(steps, np.cos(angles), np.sin(angles), 6)
    waves = np.exp(1j * (2 * np.arange(6)[:, None, None] + 1) * angles)
    np.testing.assert_allclose(real + 1j * imag, (steps * waves).sum(axis=1))


@settings(max_examples=30)
@given(skew=st.floats(-9, 9), seed=st.integers(0, 99))
def test_the_warp_rises_and_is_undone(skew, seed):
    values = np.sort(np.random.default_rng(seed).lognormal(size=20))
    warp = Warp(values, skew)
    assert (np.diff(warp.targets) > 0).all()
    np.testing.assert_allclose(warp.invert(warp.targets), values, rtol=1e-6)
    np.testing.assert_allclose(warp.apply(values), warp.targets)
    outside = np.array([-1e3, -1, 1e3])
    np.testing.assert_allclose(warp.invert(warp.apply(outside)), outside, rtol=1e-6)


def test_the_posterior_takes_the_rows_and_units_of_the_fit():
    rows = np.random.default_rng(0).normal(50, 9, size=(20, 2))
    values = np.exp(rows[:, 0] / 9)
    model = GPRegressor(random_state=0).fit(rows, values)
    posterior = model.posterior()
    np.testing.assert_allclose(posterior.warp(values), posterior.targets, atol=1e-9)
    medians = posterior.unwarp(posterior.sample(rows + 1, np.zeros((1, 1)))[0])
    np.testing.assert_allclose(medians, model.predict(rows + 1))


@pytest.mark.parametrize(
    ("name", "n", "least"), [("filter4-48", 120, 0.85), ("labs-30", 60, 0.8), ("nk-10", 250, 0.95)]
)
def test_it_finds_the_structure_that_a_plain_process_misses(name, n, least):
    problem = get_benchmark(name)
    known, held_out = sample(problem, n), sample(problem, 200, seed=1)
    plain = GaussianProcessRegressor(RBF(3), alpha=1e-4, optimizer=None, normalize_y=True)
    score = GPRegressor(problem.space, random_state=0).fit(*known).score(*held_out)
    assert score > max(least, plain.fit(*known).score(*held_out))


def test_bits_are_read_in_pairs_only_where_they_come_in_pairs():
    model = GPRegressor(random_state=0)
    assert model.fit(*sample(get_benchmark("filter4-48"), 120)).blocks_[0].n_sites == 24
    assert model.fit(*sample(get_benchmark("filter2-48"), 120)).blocks_[0].n_sites == 48


def test_it_learns_the_noise_and_its_error_bars_hold():
    rng = np.random.default_rng(0)
    rows = rng.uniform(-3, 3, size=(500, 2))
    truth = np.sin(rows[:, 0]) + rows[:, 1] / 2
    noisy = truth + 0.3 * rng.normal(size=500)
    model = GPRegressor(noisy=True, random_state=0).fit(rows[:200], noisy[:200])
    mean, std = model.predict(rows[200:], return_std=True)
    assert np.std(mean - truth[200:]) < 0.12
    assert 0.5 < np.std((mean - truth[200:]) / std) < 1.5


def table_of_yields(rng, n_levels=10, descriptors=lambda trait: None):
    """Return a space of factors, some rows and their values. A trait explains the first."""
    trait, effects = rng.normal(size=n_levels), rng.normal(size=(2, 4))
    first = Categorical(range(n_levels), descriptors=descriptors(trait))
    space = Space([first, Categorical(range(4)), Categorical(range(4)), Integer(0, 4)])
    rows = space.sample(200, rng)
    a, b, c, d = space.decode(rows).astype(int).T
    latent = trait[a] + effects[0, b] / 2 + effects[1, c] * trait[a] / 3 + d / 4
    return space, rows, np.maximum(0, latent + np.sin(37 * (a + 3 * b + 7 * c + 11 * d)) / 4)


def coverage(model, rows, values):
    mean, std = model.predict(rows, return_std=True)
    return np.mean(np.abs(values - mean) < 2 * std)


@pytest.mark.parametrize("name", ["table", "filter4-24"])
def test_two_deviations_cover_most_results_after_few(name):
    shares = []
    for seed in range(12):
        if name == "table":
            space, rows, values = table_of_yields(np.random.default_rng(seed))
        else:
            problem = get_benchmark(name)
            space, (rows, values) = problem.space, sample(problem, 120, seed)
        model = GPRegressor(space, random_state=0).fit(rows[:24], values[:24])
        shares.append(coverage(model, rows[24:], values[24:]))
    assert 0.88 <= np.mean(shares) <= 0.99


def test_results_that_were_predicted_badly_widen_the_deviations():
    rows = Space(9).sample(60, np.random.default_rng(0))
    values = rows.sum(axis=1)
    model = GPRegressor(warm_start=True, random_state=0).fit(rows[:40], values[:40])
    assert model.deviation_factor_ < 1.2
    values[40:] += np.random.default_rng(0).normal(size=20)
    assert model.fit(rows, values).deviation_factor_ > 2


def test_descriptors_help_if_they_are_informative_and_cost_little_otherwise():
    def score(descriptors):
        scores = []
        for seed in range(3):
            space, X, y = table_of_yields(np.random.default_rng(seed), 60, descriptors)
            scores += [GPRegressor(space, random_state=0).fit(X[:40], y[:40]).score(X[40:], y[40:])]
        return np.mean(scores)

    noise = np.random.default_rng(9).normal(size=(60, 3))
    plain = score(lambda trait: None)
    assert score(lambda trait: np.column_stack([trait, noise])) > plain + 0.25
    assert score(lambda trait: noise) > plain - 0.1


def test_a_table_without_noise_is_interpolated():
    space, rows, values = table_of_yields(np.random.default_rng(0))
    model = GPRegressor(space, random_state=0).fit(rows[:40], values[:40])
    np.testing.assert_allclose(model.predict(rows[:40]), values[:40], atol=0.03 * np.ptp(values))


def test_of_too_many_samples_the_lowest_are_kept():
    rows, values = sample(get_benchmark("glass-20"), 400)
    model, lowest = GPRegressor(max_samples=60, random_state=0), np.argsort(values)[:30]
    assert len(model.fit(rows, values).posterior().targets) == 60
    np.testing.assert_allclose(model.predict(rows[lowest]), values[lowest], atol=0.02)


def test_with_noise_the_samples_left_out_still_count():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(1500, 5))
    truth = rows[:, :2].sum(axis=1)
    model = GPRegressor(noisy=True, max_samples=100, random_state=0)
    model.fit(rows, truth + rng.normal(size=1500))
    assert np.abs(model.predict(rows) - truth).mean() < 0.2  # the lowest 50 are 2 below the truth
    posterior = model.posterior()
    believer = posterior.condition_on(rows[:5])
    np.testing.assert_allclose(believer.mean_std(rows)[0], posterior.mean_std(rows)[0], atol=1e-6)


@pytest.mark.parametrize(
    "draw",
    [lambda rng, mean: rng.exponential(mean), lambda rng, mean: rng.binomial(1, mean)],
    ids=["waiting times", "verdicts"],
)
def test_skewed_noise_is_averaged(draw):
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(300, 3))
    truth = 0.3 + 0.3 * rows[:, 0]
    model = GPRegressor(noisy=True, random_state=0).fit(rows, draw(rng, truth))
    assert np.abs(model.predict(rows) - truth).mean() < 0.07


@pytest.mark.parametrize("unit", [1e-300, 1e200, 1e307])
def test_the_unit_of_the_values_does_not_matter(unit):
    rows = Space(12).sample(30, np.random.default_rng(0))
    values = rows.sum(axis=1) - 6
    mean, std = GPRegressor(random_state=0).fit(rows, unit * values).predict(rows, return_std=True)
    np.testing.assert_allclose(mean / unit, values, atol=0.02)
    assert ((std / unit > 1e-4) & (std / unit < 0.1)).all()


def test_a_column_that_never_varied_is_ignored():
    rows = np.column_stack([np.linspace(0, 2, 40), np.full(40, 0.1)])
    model = GPRegressor(random_state=0).fit(rows, rows[:, 0])
    assert model.predict([[1, 0.1001]]) == pytest.approx(1, abs=0.01)


def test_what_is_no_row_of_the_space_is_refused():
    with pytest.raises(ValueError, match="not from 0 to 1"):
        GPRegressor(Real(10, 250, shape=1)).fit([[10], [90], [250]], [1, 2, 3])
    with pytest.raises(ValueError, match="not 0 or 1"):
        GPRegressor().fit(np.eye(3), [1, 2, 3]).predict([[0, 2, 0]])


def test_a_numpy_bool_switches_noise_on():
    data = sample(get_benchmark("glass-7"), 15)
    models = [GPRegressor(noisy=each, random_state=0) for each in (np.True_, True, False)]
    first, second, third = (model.fit(*data).posterior().noise for model in models)
    assert first == second != third


@pytest.fixture
def late_signal(monkeypatch):
    """Return a model of a large space that filled up on flat values and then met a signal."""
    monkeypatch.setattr(_fitting, "FIT_SAMPLES", (100, 100))
    rows = Space(129).sample(400, np.random.default_rng(0))
    rows[:149, 7] = 0
    values = rows[:, 7] * (1 + rows[:, 20:24].sum(axis=1))
    model = GPRegressor(max_samples=np.int64(140), warm_start=True, random_state=0)
    for n in (150, 320):
        model.fit(rows[:n], values[:n])
    return model, rows, values


def test_a_large_space_still_learns_what_shows_late(late_signal):
    model, rows, values = late_signal
    assert model.score(rows[320:], values[320:]) > 0.8
    assert json.loads(json.dumps(model.cache()))["n_samples"] == 320


def test_a_fit_that_suits_the_posterior_worse_is_dropped(late_signal, monkeypatch):
    model, rows, values = late_signal
    good = model.cache()
    monkeypatch.setattr(Process, "map_fit", lambda self, *_: (0.0, np.ones(self.n_parameters)))
    later = model.fit(rows, values).cache()
    assert (later["estimates"], later["count"]) == (good["estimates"], good["count"] + 1)


def test_a_restored_cache_goes_on_as_the_original():
    rows, values = sample(get_benchmark("glass-12"), 40)
    first, second = (GPRegressor(warm_start=True, random_state=0) for _ in range(2))
    second.restore(json.loads(json.dumps(first.fit(rows[:30], values[:30]).cache())))
    for n in (31, 40):
        expected = first.fit(rows[:n], values[:n]).predict(rows)
        np.testing.assert_array_equal(second.fit(rows[:n], values[:n]).predict(rows), expected)


@pytest.mark.parametrize(
    "damage",
    [
        {"estimates": [[0.0]]},
        {"estimates": "text"},
        {"chosen": 7},
        {"n_samples": 99},
        {"count": None},
        {"errors": ["wide"]},
    ],
)
def test_a_cache_that_does_not_fit_is_ignored(damage):
    data = sample(get_benchmark("glass-7"), 15)
    cold, model = (GPRegressor(warm_start=True, random_state=0) for _ in range(2))
    model.restore(cold.fit(*data).cache() | damage)
    assert model.fit(*data).cache() == cold.cache()


@pytest.mark.parametrize(
    "parameters", [{"noisy": "yes"}, {"dtype": "int"}, {"max_samples": 1}, {"space": 5}]
)
def test_wrong_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=f"(?i){next(iter(parameters))}|columns"):
        GPRegressor(**parameters).fit(np.eye(4), np.arange(4))
