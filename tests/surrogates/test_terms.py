"""The contract of a kernel term. Every subclass of `Term` that is exported is checked."""

import numpy as np
import pytest

from binopt import surrogates
from binopt.constraints import Mirror
from binopt.space import Binary, Categorical, Integer, Real, Space
from binopt.surrogates import DEFAULT_KERNEL, RBF, GPRegressor, Term
from binopt.surrogates._gp._kernel import Kernel
from binopt.surrogates._gp._parameters import Parameters
from binopt.surrogates._gp._symmetry import symmetry_of


def least_shift(x):
    shift = int(np.argmin(x[1]))
    return [np.roll(x[0], -shift), np.roll(x[1], -shift), x[2]]


SPACES = [
    Binary(12),
    Binary((3, 6)),
    Binary((1, 8)),
    Categorical(list("abcd"), shape=8),
    Categorical([1, 2, 3], shape=(3, 3, 2)),
    Categorical(range(20), shape=6),
    Categorical(["only"], shape=7),
    Real(0, 1, shape=(3, 3)),
    {"material": Categorical([1, 2, 3], shape=6), "nm": Real(1, 9, shape=6), "n": Integer(1, 5)},
    [Categorical(range(5), descriptors=np.arange(15).reshape(5, 3) ** 2 % 7), Integer(1, 4)],
    Categorical(range(3), shape=6, descriptors=[[1, 0], [2, 5], [4, 1]]),
    Space([Binary(5), Real(0, 1, shape=5), Binary(2)], canonical=least_shift),
    Space(Binary((6, 6)), constraints=Mirror(1)),
    [Binary(6), Binary(7), Binary((3, 3)), Binary((2, 4))],
]


def build(term, blocks):
    space, parameters = Space(blocks), Parameters()
    return Kernel(space.blocks, [term], parameters, symmetry_of(space)), np.array(
        parameters.priors
    ).T


CASES = [
    pytest.param((term, blocks), id=f"{term.__name__}-{index}")
    for term in DEFAULT_KERNEL
    for index, blocks in enumerate(SPACES)
    if build(term, blocks)[0].terms
]


@pytest.fixture(params=CASES)
def case(request):
    term, blocks = request.param
    (kernel, (mean, std)), rng = build(term, blocks), np.random.default_rng(0)
    return kernel, Space(blocks).sample(14, rng), rng.normal(mean, std / 2)


def test_every_exported_term_is_checked():
    exported = {getattr(surrogates, name) for name in surrogates.__all__}
    terms = {each for each in exported if isinstance(each, type) and issubclass(each, Term)}
    assert terms - {Term} == {param.values[0][0] for param in CASES}


def test_cross_diagonal_and_gram_are_one_positive_semidefinite_matrix(case):
    kernel, rows, theta = case
    [term] = kernel.terms
    every, first, rest = (kernel.designs(part, theta) for part in (rows, rows[:5], rows[5:]))
    gram = term.gram(every)
    assert np.linalg.eigvalsh(gram).min() > -1e-9
    np.testing.assert_allclose(gram, gram.T, atol=1e-9)
    np.testing.assert_allclose(term.diagonal(every), gram.diagonal(), atol=1e-9)
    np.testing.assert_allclose(term.cross(first, rest), gram[:5, 5:], atol=1e-9)


def test_a_term_keeps_single_precision(case):
    kernel, rows, theta = case
    single, double = (kernel.designs(rows, theta.astype(kind)) for kind in (np.float32, float))
    result = kernel.terms[0].cross(single, single)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, kernel.terms[0].cross(double, double), rtol=1e-3, atol=1e-4)


def test_the_gradient_matches_finite_differences(case):
    kernel, rows, theta = case
    designs, rng = kernel.designs(rows, theta), np.random.default_rng(1)
    weights = rng.normal(size=(len(rows), len(rows)))
    weights += weights.T
    gradient = kernel.gram(designs, theta)[1](weights)
    for step in 1e-6 * rng.normal(size=(4, len(theta))):
        change = kernel.gram(designs, theta + step)[0] - kernel.gram(designs, theta - step)[0]
        assert gradient @ step == pytest.approx(np.vdot(weights, change) / 2, rel=1e-5, abs=1e-11)


def test_a_kernel_has_only_the_terms_that_are_named():
    rows = Space(9).sample(20, np.random.default_rng(0))
    names = GPRegressor(kernel=[RBF]).fit(rows, rows.sum(axis=1)).hyperparameters_
    assert {name.split(".")[0] for name in names if name[0].isupper()} == {"RBF"}


@pytest.mark.parametrize("kernel", ["rbf", RBF, [RBF, "windows"], [object], [Term]])
def test_what_is_no_list_of_terms_is_refused(kernel):
    with pytest.raises(TypeError, match="kernel must be"):
        GPRegressor(kernel=kernel).check()
