import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from binopt.objectives import Grating, GratingDiode, MultilayerFilter, Tolerance, get_benchmark
from binopt.objectives._etching import etch_mask

FLAT = {"wavelengths_nm": [450, 600], "target": 0.3, "weighting": "uniform"}


def test_the_spread_of_a_coating_matches_quadrature():
    def coating(layer_nm):
        return MultilayerFilter([2.3], len(layer_nm), layer_nm=layer_nm, substrate_nm=4e6, **FLAT)

    # The two layers are one film of 80 nm, whose error is hypot(3 nm, 5%) = 5 nm.
    tolerance = Tolerance(thickness_nm=3, thickness_relative=0.05, n_samples=200)
    spread = tolerance.spread(coating([30, 50]), ["n=2.3"] * 2)
    points, weights = np.polynomial.hermite_e.hermegauss(9)
    values = np.array([coating([80 + 5 * point])(["n=2.3"]) for point in points])
    mean = np.average(values, weights=weights)
    assert spread.nominal == pytest.approx(values[4])
    assert spread.mean == pytest.approx(mean, rel=1e-4)
    assert spread.std**2 == pytest.approx(np.average((values - mean) ** 2, weights=weights), 0.03)


def test_the_mean_is_a_deterministic_function_that_pickles():
    problem, tolerance = get_benchmark("filter2-6"), Tolerance(thickness_relative=0.05)
    design = ["TiO2", "SiO2", "SiO2"] * 2
    mean = pickle.loads(pickle.dumps(tolerance.mean(problem)))
    assert mean(design) == mean(design) == tolerance.spread(problem, design).mean != problem(design)


def test_the_outputs_of_a_simulator_have_a_spread_too():
    problem, tolerance = get_benchmark("filter2-2"), Tolerance(thickness_nm=5)
    spread = tolerance.spread(problem.outputs, ["TiO2", "SiO2"])
    assert spread.std["transmittance"].shape == (2201,)
    values = tolerance.spread(problem, ["TiO2", "SiO2"]).values
    assert problem.score(spread.values) == pytest.approx(values)


def test_a_problem_with_two_goals_has_a_spread_of_each():
    window = get_benchmark("window")
    [design] = window.space.rvs(1, 0)
    spread = Tolerance(thickness_nm=1e-3).spread(window, design)
    assert spread.mean == pytest.approx(window(design), abs=1e-6)
    assert all(0 < std < 1e-4 for std in spread.std.values())


def test_etching_a_grating_moves_its_edges():
    # Two samples are one standard deviation to either side: here, one pixel of the finer grating.
    shape = {"period_nm": 960, "row_nm": [150, 100], "wavelength_nm": 700, "resolution": 4}
    coarse, fine = Grating([1, 2], (2, 6), **shape), Grating([1, 2], (2, 24), **shape)
    design = np.array([[1, 0, 1, 1, 0, 0], [1, 1, 0, 0, 0, 1]])
    mask = np.repeat(design, 4, axis=1)
    filters = ndimage.minimum_filter1d, ndimage.maximum_filter1d
    expected = [fine(each(mask, 3, mode="wrap")) for each in filters]
    spread = Tolerance(etch_nm=40, n_samples=2).spread(coarse, design)
    assert sorted(spread.values) == pytest.approx(sorted(expected), abs=3e-4)
    assert spread.std > 0.003


def test_tiny_errors_change_a_diode_little():
    diode = GratingDiode(n_pixels=4, n_rows=(2, 1))
    design = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 1, 1, 0]]
    spread = Tolerance(thickness_nm=0.02, etch_nm=0.02, n_samples=3).spread(diode, design)
    assert spread.values == pytest.approx(spread.nominal, abs=2e-3)
    assert spread.std > 0


@given(st.integers(0, 2**32), st.integers(-11, 11), st.sampled_from([(7,), (5, 6), (3, 2, 4)]))
def test_an_etched_mask_is_the_morphology_of_a_finer_one(seed, fifths, shape):
    solid = np.random.default_rng(seed).random(shape) < (0.85 if fifths > 0 else 0.15)
    morphology = ndimage.minimum_filter if fifths > 0 else ndimage.maximum_filter
    fine = morphology(np.kron(solid, np.ones([5] * len(shape))), 2 * abs(fifths) + 1)
    blocks = fine.reshape([size for n in shape for size in (n, 5)])
    expected = blocks.mean(axis=tuple(range(1, blocks.ndim, 2)))
    assert etch_mask(solid, fifths / 5) == pytest.approx(expected)


def test_a_function_of_ones_own_gets_perturbed_designs():
    design = {"gain": 2, "nm": [100, 0, 50]}
    spread = Tolerance(thickness_nm=3).spread(lambda x: x["gain"] * x["nm"][0], design, key="nm")
    assert (spread.nominal, spread.mean, spread.std) == pytest.approx((200, 200, 6))
    total = Tolerance(thickness_nm=3, n_samples=2000).spread(np.sum, design["nm"])
    assert total.std == pytest.approx(3 * 2**0.5, rel=0.05)  # independent, and none at 0 nm

    square = np.pad(np.ones((2, 2)), 1)
    area = Tolerance(etch_nm=5).mean(lambda x: {"area": x.sum()}, pitch_nm=50)
    assert area(square) == pytest.approx({"area": 4 + 4 * 0.1**2})  # the mean of (2 − 2b)²


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (Tolerance, "at least one of"),
        (lambda: Tolerance(etch_nm=-1), "etch_nm must be a positive"),
        (lambda: Tolerance(thickness_relative=2), "0.02 for 2%"),
        (lambda: Tolerance(etch_nm=1, n_samples=1), "n_samples"),
        (lambda: Tolerance(etch_nm=1).spread(get_benchmark("labs-2"), [0, 1]), "no thicknesses"),
        (lambda: Tolerance(etch_nm=1).spread(get_benchmark("filter2-1"), ["SiO2"]), "no edges"),
        (lambda: Tolerance(etch_nm=1).spread(sum, [0, 1]), "pitch_nm"),
        (lambda: Tolerance(etch_nm=1).spread(sum, [0, 2], pitch_nm=9), "mask of 0 and 1"),
        (lambda: Tolerance(thickness_nm=1).spread(sum, [0, 1]), "A mask takes etch_nm"),
        (lambda: Tolerance(thickness_nm=1).spread(sum, {"a": [1]}), r"one of \['a'\]"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_failed_sample_is_nan_among_outputs():
    def simulate(nm):
        return None if nm[0] > 100 else {"nm": nm}

    spread = Tolerance(thickness_nm=1, n_samples=4).spread(simulate, np.array([100.0]))
    assert np.isnan(spread.values["nm"]).sum() == 2
    assert np.isnan(spread.mean["nm"]).all()
