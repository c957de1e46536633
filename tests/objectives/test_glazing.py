"""Coatings on real glass: thick layers, absorption by layer, solar means, ranges of thickness."""

import pickle

import numpy as np
import pytest
import tmm
from hypothesis import given
from hypothesis import strategies as st

from binopt.objectives import Material, MultilayerFilter
from binopt.space import Categorical, Real, Space

FLAT = {"wavelengths_nm": [450, 600, 1100], "target": 0, "weighting": "uniform"}
SILVER, ZIRCONIA = Material.builtin("Ag"), Material.builtin("ZrO2")


@pytest.mark.parametrize(
    "parameters",
    [
        {"layer_nm": 4e6, "substrate": 1},
        {"thickness_nm": 1e5, "substrate": 1},
        {"layer_nm": {"n=1.52": 3e4}, "substrate": 1},
        {"layer_nm": 100, "substrate": 1.52, "substrate_nm": 4e6},
    ],
)
def test_a_pane_passes_the_incoherent_sum_at_every_wavelength(parameters):
    pane = MultilayerFilter([1.52], 1, **parameters)
    expected = 2 * 1.52 / (1.52**2 + 1)
    assert round(expected, 3) == 0.918
    assert pane.transmittance(["n=1.52"]) == pytest.approx(expected)
    assert pane.outputs(["n=1.52"])["solar"] == pytest.approx(expected)


def test_an_etalon_stays_coherent_on_request():
    etalon = MultilayerFilter([1.5], 1, layer_nm=4e6, substrate=1, coherent_nm=np.inf, **FLAT)
    assert etalon.transmittance(["n=1.5"], 600) == pytest.approx(1)  # 20,000 half-waves


@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from("sp"), st.booleans())
def test_random_stacks_with_thick_layers_agree_with_tmm(seed, n_layers, polarization, on_pane):
    rng = np.random.default_rng(seed)
    is_thick = rng.random(n_layers) < 0.15
    losses = np.where(is_thick, 1e-5, rng.choice([0, 0.02, 1], n_layers)) * rng.random(n_layers)
    indices = (rng.uniform(1.3, 3, n_layers) + 1j * losses).tolist()
    depths = (rng.uniform(5, 100, n_layers) * np.where(is_thick, 1e4, 1)).tolist()
    angle = rng.uniform(0, 85)
    pane = {"substrate_nm": 4e6, "behind": 1.33} if on_pane else {}
    coating = MultilayerFilter(
        indices, n_layers, layer_nm=depths, substrate=1.5 + 1e-6j, angle_deg=angle, **pane, **FLAT
    )
    design = list(coating.space.categories)
    expected = tmm.inc_tmm(
        polarization,
        [1, *indices, 1.5 + 1e-6j] + [1.33] * on_pane,
        [np.inf, *depths] + [4e6] * on_pane + [np.inf],
        ["i", *np.where(is_thick, "i", "c"), "i"] + ["i"] * on_pane,
        np.radians(angle),
        600,
    )
    wave = {"wavelength_nm": 600, "polarization": polarization}
    assert coating.transmittance(design, **wave) == pytest.approx(expected["T"], abs=1e-9)
    assert coating.reflectance(design, **wave) == pytest.approx(expected["R"], abs=1e-9)
    absorbed = coating.layer_absorptance(design, **wave)
    assert absorbed == pytest.approx(tmm.inc_absorp_in_each_layer(expected)[1:-1], abs=1e-8)
    assert coating.layer_absorptance(design).sum(axis=0) == pytest.approx(
        coating.absorptance(design), abs=1e-8
    )


def test_no_light_crosses_a_thick_gap_beyond_the_critical_angle():
    layers = {"layer_nm": [1e6, 1e6, 50, 1e6], "incident": 1.5, "substrate": 1.5, "angle_deg": 60}
    stack = MultilayerFilter([1.0, 1.5], 4, **layers, **FLAT)
    design = ["n=1", "n=1.5", "n=1", "n=1"]
    assert stack.reflectance(design) == pytest.approx(1)
    assert stack.layer_absorptance(design) == pytest.approx(0)


def test_thick_metal_absorbs_all_that_enters():
    mirror = MultilayerFilter([SILVER], 3, layer_nm=[5000, 1e6, 10], **FLAT)
    n = SILVER.index(mirror.wavelengths_nm)
    expected = np.outer([1, 0, 0], 1 - abs((n - 1) / (n + 1)) ** 2)
    assert mirror.layer_absorptance(["Ag"] * 3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("wavelengths", "bands"),
    [
        (np.arange(300, 2501), ["visible", "infrared", "solar"]),
        (np.geomspace(2500, 310, 90), ["visible", "infrared", "solar"]),
        (np.arange(380, 781, 10), ["visible"]),
        (np.array([400, 750]), []),
    ],
)
def test_the_solar_means_are_given_where_they_are_sampled(wavelengths, bands):
    goal = {"quantity": "reflectance", "angle_deg": [0, 45]}
    coating = MultilayerFilter([SILVER, ZIRCONIA], 2, layer_nm=[30, 9], **goal)
    sampled = MultilayerFilter(
        [SILVER, ZIRCONIA], 2, layer_nm=[30, 9], wavelengths_nm=wavelengths, **goal
    )
    outputs = sampled.outputs(["ZrO2", "Ag"])
    assert list(outputs) == ["reflectance", *bands]
    nm, passed = coating.wavelengths_nm, coating.transmittance(["ZrO2", "Ag"])
    masks = {"visible": (nm >= 400) & (nm <= 750), "infrared": nm > 750, "solar": nm > 0}
    for band in bands:
        expected = np.average(passed, axis=1, weights=coating.irradiance * masks[band])
        assert outputs[band] == pytest.approx(expected, abs=5e-4)


def test_each_material_has_its_own_range():
    ranges = {"ZrO2": Real(10, 1000, log=True), "Ag": Real(6, 20), "n=1.4": 90}
    coating = MultilayerFilter([SILVER, ZIRCONIA, 1.4], 4, layer_nm=ranges, **FLAT)
    design = {"material": ["ZrO2", "Ag", "n=1.4", "Ag"], "thickness_fraction": [0.5, 0.5, 0.3, 1]}
    assert coating.layers(design) == [("ZrO2", 100), ("Ag", 13), ("n=1.4", 90), ("Ag", 20)]
    fixed = MultilayerFilter(coating.materials, 4, layer_nm=[100, 13, 90, 20], **FLAT)
    assert pickle.loads(pickle.dumps(coating))(design) == pytest.approx(fixed(design["material"]))
    designs = coating.space.rvs(5, 0)
    values = coating.evaluate_rows(coating.space.transform(designs))
    assert values == pytest.approx(list(map(coating, designs)))


def test_each_layer_has_its_own_range():
    coating = MultilayerFilter([SILVER, 2.0], 3, layer_nm=[Real(9, 150), 12, Real(6, 20)], **FLAT)
    names = Categorical(["Ag", "n=2"], shape=3)
    blocks = {"material": names, "thickness_nm_0": Real(9, 150), "thickness_nm_2": Real(6, 20)}
    assert coating.space == Space(blocks)
    design = {"material": ["n=2", "Ag", "n=2"], "thickness_nm_0": 40, "thickness_nm_2": 7}
    assert coating.layers(design) == [("n=2", 40), ("Ag", 12), ("n=2", 7)]


def test_without_a_number_of_layers_only_thicknesses_are_chosen():
    ranges = {"ZrO2": Real(10, 150), "Ag": Real(6, 20)}
    coating = MultilayerFilter([ZIRCONIA, SILVER, ZIRCONIA], layer_nm=ranges, **FLAT)
    design = {"thickness_nm_0": 30, "thickness_nm_1": 10, "thickness_nm_2": 40}
    assert coating.layers(design) == [("ZrO2", 30), ("Ag", 10), ("ZrO2", 40)]
    one_range = MultilayerFilter([ZIRCONIA, SILVER, ZIRCONIA], layer_nm=Real(0, 50), **FLAT)
    assert one_range({"thickness_nm": [30, 10, 40]}) == coating(design)


@pytest.mark.parametrize("form", [lambda nm: nm, lambda nm: [nm] * 3, lambda nm: {"Ag": nm}])
def test_a_range_with_steps_gives_only_those_thicknesses(form):
    coating = MultilayerFilter([SILVER], 3, layer_nm=form(Real(6, 21.5, step=4)), **FLAT)
    layers = [layer for x in coating.space.rvs(30, 0) for layer in coating.layers(x)]
    assert {nm for _, nm in layers} == {6, 10, 14, 18}
