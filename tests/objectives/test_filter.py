import pickle

import numpy as np
import pytest
import tmm
from hypothesis import given
from hypothesis import strategies as st

from binopt.objectives import Material, MultilayerFilter, get_benchmark
from binopt.space import Categorical, Real, Space

SILVER = Material.builtin("Ag")
seeds = st.integers(0, 2**32)


def tmm_spectrum(problem, design, wavelengths, angle=0, polarization="s", key="T"):
    by_name = {material.name: material for material in problem.materials}
    names, depths = zip(*problem.layers(design), strict=True)
    media = [problem.incident, *map(by_name.get, names), problem.substrate]
    depths, angle = [np.inf, *depths, np.inf], np.radians(angle)
    return np.array(
        [
            tmm.coh_tmm(polarization, [medium.index(nm) for medium in media], depths, angle, nm)[
                key
            ]
            for nm in wavelengths
        ]
    )


def coating(materials, layer_nm, **changes):
    """Return a problem with a flat target at three wavelengths, and layers as thick as given."""
    parameters = {"wavelengths_nm": [450, 600, 1100], "target": 0, "weighting": "uniform"}
    return MultilayerFilter(materials, len(layer_nm), layer_nm=layer_nm, **parameters | changes)


def random_coating(seed, n_layers, *, loss, equal):
    rng = np.random.default_rng(seed)
    indices = rng.uniform(1, 4, 4) + 1j * loss * rng.random(4) * [0, 0.01, 1, 0.1]
    layer_nm = np.resize(rng.uniform(1, 200, 1 if equal else n_layers), n_layers)
    angles = [0, *rng.uniform(-89, 89, 2)]  # total internal reflection included
    problem = coating(
        indices[:3], layer_nm, incident=rng.uniform(1, 2), substrate=indices[3], angle_deg=angles
    )
    return problem, problem.space.rvs(1, seed)[0]


@given(seeds, st.integers(1, 70), st.sampled_from([0, 0.1, 4]), st.booleans())
def test_random_stacks_agree_with_tmm(seed, n_layers, loss, equal):
    problem, design = random_coating(seed, n_layers, loss=loss, equal=equal)
    for key, spectrum in (("T", problem.transmittance), ("R", problem.reflectance)):
        s, p = (
            np.array([tmm_spectrum(problem, design, [600], a, pol, key) for a in problem.angle_deg])
            for pol in "sp"
        )
        assert spectrum(design, [600], polarization="TE") == pytest.approx(s, abs=1e-9)
        assert spectrum(design, [600], polarization="p") == pytest.approx(p, abs=1e-9)
        assert spectrum(design)[:, [1]] == pytest.approx((s + p) / 2, abs=1e-9)


@given(seeds, st.integers(1, 500), st.sampled_from([0, 1e-6, 40]), st.booleans())
def test_power_is_conserved_without_loss_and_never_gained(seed, n_layers, loss, equal):
    problem, design = random_coating(seed, n_layers, loss=loss, equal=equal)
    shares = problem.transmittance(design), problem.reflectance(design), problem.absorptance(design)
    assert np.min(shares) >= 0
    assert sum(shares) == pytest.approx(1, abs=1e-9)
    if not loss:
        assert shares[0] + shares[1] == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("thickness", [30, 1000, 1e9])
def test_a_metal_film_follows_airys_formula_however_thick(thickness):
    problem = coating([SILVER], [thickness], substrate=1)
    n = SILVER.index(problem.wavelengths_nm)
    r, phase = (1 - n) / (1 + n), np.exp(2j * np.pi * n * thickness / problem.wavelengths_nm)
    echo = 1 - (r * phase) ** 2
    passed, reflected = abs((1 - r**2) * phase / echo) ** 2, abs(r * (1 - phase**2) / echo) ** 2
    assert problem.transmittance(["Ag"]) == pytest.approx(passed, rel=1e-9, abs=1e-300)
    assert problem.reflectance(["Ag"]) == pytest.approx(reflected, abs=1e-12)


@pytest.mark.parametrize("n_layers", [500, 10_000])
def test_a_deep_stack_of_metal_reflects_as_its_first_layers_do(n_layers):
    deep, shallow = (coating([SILVER, 1.5], [100] * n, angle_deg=50) for n in (n_layers, 60))
    design = ["n=1.5", "Ag"] * (n_layers // 2)
    assert deep.transmittance(design) == pytest.approx(0, abs=1e-100)
    assert deep.reflectance(design) == pytest.approx(shallow.reflectance(design[:60]), abs=1e-9)


@pytest.mark.parametrize("polarization", ["s", "p"])
@pytest.mark.parametrize("k", [0, -0.0, 3e-8])
def test_total_internal_reflection_and_a_trace_of_absorption(polarization, k):
    media = {"incident": 1.5 + 1e-8j, "substrate": complex(1, k), "polarization": polarization}
    problem = coating([complex(1.1, k)], [80], angle_deg=[20, 60], **media)
    clear = coating([1.1], [80], incident=1.5, substrate=1)
    [design], wavelengths = problem.space.rvs(1), problem.wavelengths_nm
    below, beyond = problem.reflectance(design)
    expected = tmm_spectrum(clear, ["n=1.1"], wavelengths, 20, polarization, "R")
    assert below == pytest.approx(expected, abs=1e-7)
    assert beyond == pytest.approx(1, abs=1e-6 if k else 1e-14)
    assert problem.transmittance(design)[1] == pytest.approx(0, abs=1e-6 if k else 0)


def test_light_tunnels_through_a_gap_exactly_at_the_critical_angle():
    # In the gap the field is then linear in the depth, which gives a closed form.
    problem = coating([1.0], [200], incident=2, substrate=2, polarization="s")
    angles = 30 + np.arange(-8, 9) * np.spacing(30.0)
    expected = 1 / (1 + 3 * (np.pi * 200 / 600) ** 2)
    assert problem.transmittance(["n=1"], 600, angle_deg=angles) == pytest.approx(expected)


def test_nothing_of_p_is_reflected_at_brewsters_angle():
    problem = coating([1.45], [70], angle_deg=np.degrees(np.arctan(1.45)), polarization="p")
    assert problem.reflectance(["n=1.45"]) == pytest.approx(0, abs=1e-20)


def test_dispersive_stacks_agree_with_tmm():
    problem = get_benchmark("filter4-48")
    samples = slice(None, None, 50)
    for design in problem.space.rvs(4, 0):
        expected = tmm_spectrum(problem, design, problem.wavelengths_nm[samples])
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


@pytest.mark.parametrize("quantity", ["transmittance", "reflectance", "absorptance"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 1), (2, 3)])
def test_the_value_is_the_weighted_error_over_angles_and_wavelengths(quantity, shape):
    target, weighting = np.random.default_rng(0).random((2, *shape))
    goal = {"quantity": quantity, "target": target, "weighting": weighting, "angle_deg": [0, 40]}
    problem = coating([SILVER, 1.5, 2.0], [10, 90, 20], **goal)
    designs = problem.space.rvs(5, 0)
    squares = np.broadcast_to(weighting, (2, 3)) ** 2
    errors = [getattr(problem, quantity)(design) - target for design in designs]
    expected = [10 * np.average(error**2, weights=squares) for error in errors]
    assert [problem(design) for design in designs] == pytest.approx(expected)
    assert problem.evaluate_rows(problem.space.transform(designs)) == pytest.approx(expected)


@pytest.mark.parametrize("free", [Real(0, 90), Real(1, 90, log=True, shape=5)])
def test_free_thicknesses_are_part_of_the_design(free):
    goal = {"wavelengths_nm": [450, 600], "target": 0.5, "weighting": "uniform", "angle_deg": 30}
    problem = MultilayerFilter([SILVER, 1.4, 2.3], 5, layer_nm=free, polarization="p", **goal)
    names = Categorical(["Ag", "n=1.4", "n=2.3"], shape=5)
    depths = Real(free.low, 90, log=free.log, shape=5)
    assert problem.space == Space({"material": names, "thickness_nm": depths})
    designs = problem.space.rvs(6, 0)
    designs[0]["thickness_nm"][:] = free.low
    spectra = [tmm_spectrum(problem, design, [450, 600], 30, "p") for design in designs]
    expected = pytest.approx([10 * np.mean((each - 0.5) ** 2) for each in spectra], abs=1e-9)
    assert problem.layers(designs[1]) == list(zip(*designs[1].values(), strict=True))
    assert list(map(pickle.loads(pickle.dumps(problem)), designs)) == expected
    assert problem.evaluate_rows(problem.space.transform(designs)) == expected


def test_free_thicknesses_that_are_equal_give_the_benchmark():
    fixed = get_benchmark("filter4-48")
    media = {"incident": 1.40, "substrate": 1.45}
    free = MultilayerFilter(fixed.materials, 12, layer_nm=Real(10, 250), **media)
    [design] = Categorical(fixed.space.categories, shape=12).rvs(1, 0)
    value = free({"material": design, "thickness_nm": [100] * 12})
    assert value == pytest.approx(fixed(np.repeat(design, 2)), abs=1e-12)


def test_several_bands():
    problem = coating([1.5], [50], target=None, band_nm=[(400, 450), (1000, 1200)])
    assert problem.target.tolist() == [1, 0, 1]


def test_the_problem_keeps_its_own_copy_of_arrays():
    target, layer_nm = np.zeros(3), np.array([50.0])
    problem = coating([2.0], layer_nm, target=target)
    before = problem(["n=2"])
    target[:], layer_nm[:] = 1, 9
    assert problem(["n=2"]) == before
    with pytest.raises(ValueError, match="read-only"):
        problem.target[0] = 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"incident": SILVER}, "Ag absorbs .* the incident medium must not"),
        ({"materials": [Material.builtin("TiO2")]}, "TiO2 is defined from 430 to 1530 nm"),
        ({"materials": [SILVER], "wavelengths_nm": [0.4, 0.7]}, "Ag is defined from 248 to 12398"),
        ({"wavelengths_nm": [500, 8000]}, 'weighting="solar".* from 280 to 4000 nm'),
        ({"wavelengths_nm": []}, "wavelengths_nm"),
        ({"wavelengths_nm": [500, np.inf]}, "wavelengths_nm"),
        ({"angle_deg": np.zeros(1000)}, "the limit is"),
        ({"angle_deg": [0, 90]}, "angle_deg"),
        ({"polarization": "circular"}, "polarization"),
        ({"quantity": "T"}, "quantity"),
        ({"layer_nm": [50, 60]}, "or 4 of them"),
        ({"layer_nm": "50"}, "layer_nm must be a number"),
        ({"layer_nm": (10, 250)}, r"layer_nm=Real\(10, 250\)"),
        ({"layer_nm": Real(-1, 50)}, "must not be negative"),
        ({"layer_nm": Real(1, 50, shape=3)}, "of the 4 layers"),
        ({"layer_nm": Real(0.01, 0.25)}, "Lengths are in nm"),
        ({"layer_nm": 0.05}, "Lengths are in nm"),
        ({"thickness_nm": 0.9}, "thickness_nm .* Lengths are in nm"),
        ({"layer_nm": 50, "thickness_nm": 200}, "not both"),
        ({"target": 1, "band_nm": (400, 500)}, "not both"),
        ({"target": 90}, "from 0 to 1, not 90"),
        ({"target": [0, 1]}, r"shape \(2201,\)"),
        ({"weighting": 0}, "somewhere positive"),
        ({"weighting": -1}, "never negative"),
        ({"materials": []}, "empty"),
        ({"materials": [1.5, 1.5]}, "Two materials are called 'n=1.5'"),
        ({"substrate_nm": 4}, "4 mm is 4e6"),
        ({"behind": 1.33}, "needs substrate_nm"),
        ({"coherent_nm": -1}, "coherent_nm"),
        ({"n_layers": None}, "Nothing is left to choose"),
        ({"layer_nm": [Real(1, 5), 3]}, "2 entries for 4 layers"),
        ({"layer_nm": {"n=2": Real(1, 5)}}, "needs the keys"),
        ({"layer_nm": {"n=2": (1, 5), "n=1.5": 9}}, r"a number or Real\(low, high\)"),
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
