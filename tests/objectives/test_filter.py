import pickle

import numpy as np
import pytest
import tmm
from hypothesis import given
from hypothesis import strategies as st

from binopt.objectives import Material, MultilayerFilter, get_benchmark

indices = st.floats(1.0, 4.0)


def tmm_spectrum(problem, design, samples):
    by_name = {material.name: material for material in problem.materials}
    media = [problem.incident, *(by_name[name] for name in design), problem.substrate]
    depths = [np.inf, *[problem.thickness_nm / len(design)] * len(design), np.inf]
    return [
        tmm.coh_tmm("s", [medium.index(nm) for medium in media], depths, 0, nm)["T"]
        for nm in problem.wavelengths_nm[samples]
    ]


@given(
    st.lists(indices, min_size=1, max_size=5),
    indices,
    indices,
    st.integers(1, 140),
    st.floats(1, 5000),
    st.integers(0, 2**32),
)
def test_random_stacks_agree_with_tmm(layers, incident, substrate, n_layers, thickness, seed):
    materials = [Material.constant(n, name=str(number)) for number, n in enumerate(layers)]
    problem = MultilayerFilter(
        materials, n_layers, thickness_nm=thickness, incident=incident, substrate=substrate
    )
    [design] = problem.space.rvs(1, seed)
    samples = [0, *np.random.default_rng(seed).integers(2201, size=3), 2200]
    spectrum = problem.transmittance(design)
    assert spectrum[samples] == pytest.approx(tmm_spectrum(problem, design, samples), abs=1e-10)
    assert ((spectrum >= 0) & (spectrum <= 1 + 1e-12)).all()


def test_dispersive_stacks_agree_with_tmm():
    problem = get_benchmark("filter4-48")
    samples = slice(None, None, 50)
    for design in problem.space.rvs(4, 0):
        expected = tmm_spectrum(problem, design, samples)
        assert problem.transmittance(design)[samples] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("n_pairs", [5, 250, 5000])
def test_a_bragg_mirror_follows_its_closed_form_however_deep(n_pairs):
    # At 600 nm, 150 nm is one quarter-wave of index 1 and three of index 3.
    problem = MultilayerFilter([3.0, 1.0], 2 * n_pairs, thickness_nm=300 * n_pairs, substrate=1.0)
    spectrum = problem.transmittance(["n=3", "n=1"] * n_pairs)
    ratio = 9.0**-n_pairs
    assert np.isfinite(spectrum).all()
    assert spectrum[300] == pytest.approx(4 * ratio / (1 + ratio) ** 2, rel=1e-9, abs=1e-300)


def test_the_value_follows_from_the_public_spectra():
    problem = MultilayerFilter([1.4, 2.3], 6, band_nm=(500, 600))
    [design] = problem.space.rvs(1, 1)
    errors = problem.irradiance * (problem.transmittance(design) - problem.ideal_transmittance)
    assert problem(design) == pytest.approx(10 * (errors**2).sum() / (problem.irradiance**2).sum())
    assert problem.wavelengths_nm[problem.ideal_transmittance == 1].tolist() == [*range(500, 601)]
    assert pickle.loads(pickle.dumps(problem))(design) == problem(design)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"materials": [1.5, Material.builtin("Ag")]}, "Ag absorbs"),
        ({"substrate": 1.5 + 3e-8j}, "absorbs"),
        ({"materials": []}, "empty"),
        ({"materials": [1.5, 1.5]}, "equals an earlier one"),
        ({"incident": Material.sellmeier([], name="gas", range_nm=(400, 800))}, "gas is defined"),
        ({"n_layers": 0}, "n_layers"),
        ({"n_layers": 2.5}, "n_layers"),
        ({"thickness_nm": np.nan}, "thickness_nm"),
        ({"band_nm": (0.4, 0.75)}, "overlap 300 to 2500 nm"),
        ({"band_nm": 500}, "band_nm"),
    ],
)
def test_bad_parameters_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        MultilayerFilter(**{"materials": [1.5, 2.0], "n_layers": 4} | changes)


def test_a_name_is_not_a_material():
    with pytest.raises(TypeError, match="not 'TiO2'"):
        MultilayerFilter(["TiO2"], 4)
