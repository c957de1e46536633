"""What the Gaussian process takes from a space's canonical form and symmetry rules."""

import numpy as np
import pytest

from binopt.constraints import Mirror
from binopt.space import Binary, Space
from binopt.surrogates import GPRegressor
from binopt.surrogates._gp._symmetry import MAX_IMAGES, symmetry_of


def shifts(x):
    return [np.roll(x, k, axis=-1) for k in range(x.shape[-1])]


def turns(x):
    return [np.rot90(x, k) for k in range(4)]


def space_with(shape, forms):
    return Space(Binary(shape), canonical=lambda x: min(forms(x), key=np.ndarray.tolist))


@pytest.mark.parametrize(
    ("shape", "forms"),
    [
        ((12,), lambda x: [x, x[::-1]]),
        ((3, 7), shifts),
        ((3, 7), lambda x: shifts(x) + shifts(x[:, ::-1])),
        ((5, 5), turns),
        ((5, 5), lambda x: turns(x) + turns(x.T)),
    ],
)
def test_the_group_is_found_from_the_canonical_form(shape, forms):
    expected = {tuple(form.ravel()) for form in forms(np.arange(np.prod(shape)).reshape(shape))}
    assert set(symmetry_of(space_with(shape, forms)).group) == expected


def test_a_group_that_is_absent_or_too_large_is_not_used():
    assert symmetry_of(space_with((16,), lambda x: [x, 1 - x])) is None
    assert symmetry_of(space_with((MAX_IMAGES + 1,), shifts)) is None


def test_a_result_tells_about_designs_near_its_equivalent_forms():
    space, rng = space_with((13,), shifts), np.random.default_rng(0)
    rows, motif = space.sample(160, rng), rng.integers(2, size=13)
    values = np.exp(np.array(shifts(rows)) @ (2 * motif - 1) / 1.5).sum(axis=0) ** 0.5
    aware, unaware = (
        GPRegressor(each, random_state=0).fit(rows[:100], values[:100]) for each in (space, 13)
    )
    assert aware.score(rows[100:], values[100:]) > unaware.score(rows[100:], values[100:]) + 0.1


def test_mirrored_sites_share_their_weight():
    space = Space(Binary((4, 6)), constraints=Mirror(1))
    rows = space.sample(12, np.random.default_rng(0))
    model = GPRegressor(space, random_state=0).fit(rows, rows[:, 0])
    assert model.hyperparameters_["log_site_weights"].argmax() == 0
    assert len(model.hyperparameters_["log_site_weights"]) == 12
