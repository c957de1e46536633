import meent
import numpy as np
import pytest
import tmm
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eig

from binopt.objectives import Grating, get_benchmark
from binopt.objectives._elements import PeriodicElements
from binopt.objectives._grating_solver import GratingSolver
from binopt.objectives._slab import _solve_in_place, modal_blocks, slab_blocks

polarizations = st.sampled_from(["TE", "TM"])
angles = st.floats(-85, 85)
wavelengths = st.floats(300, 1500)
seeds = st.integers(0, 2**32)


def diffract(cells_nm, indices, layers, *, n_top=1.0, n_bottom=1.5, degree=3, **wave):
    cells_nm, indices = np.array(cells_nm, float), np.array(indices, complex)
    solver = GratingSolver(cells_nm, indices, n_top=n_top, n_bottom=n_bottom, degree=degree, **wave)
    return solver.solve([solver.layer(depth, np.array(cells)) for depth, cells in layers])


def test_the_textbook_metal_grating():
    # Granet 1999. Only orders 0 and −1 are reflected.
    metal = 0.22 + 6.71j
    grating = ([10, 480, 10] * 2, [metal, 1], [(1000, [0, 0, 0, 1, 1, 1])])
    wave = {"n_bottom": metal, "wavelength_nm": 1000, "angle_deg": 30, "degree": 4}
    tm = diffract(*grating, polarization="TM", **wave)
    te = diffract(*grating, polarization="TE", **wave)
    assert tm.reflected[tm.orders == 0] == pytest.approx(0.84848, abs=1e-3)
    assert te.reflected[te.orders == -1] == pytest.approx(0.73428, abs=1e-3)


@given(seeds, wavelengths, angles, polarizations)
def test_uniform_layers_agree_with_tmm(seed, wavelength, angle, polarization):
    rng = np.random.default_rng(seed)
    indices = [rng.uniform(1, 3), rng.uniform(0.1, 2) + 1j * rng.uniform(0, 4), rng.uniform(1, 3)]
    depths = rng.uniform(1, [400, 40, 400])
    n_top, n_bottom = rng.uniform(1, 2, size=2)  # total internal reflection included
    powers = diffract(
        [100, 150],
        indices,
        [(depth, [number] * 2) for number, depth in enumerate(depths)],
        n_top=n_top,
        n_bottom=n_bottom,
        wavelength_nm=wavelength,
        angle_deg=angle,
        polarization=polarization,
    )
    expected = tmm.coh_tmm(
        {"TE": "s", "TM": "p"}[polarization],
        [n_top, *indices, n_bottom],
        [np.inf, *depths, np.inf],
        np.radians(angle),
        wavelength,
    )
    totals = powers.transmitted.sum(), powers.backward, powers.reflected.sum()
    assert totals == pytest.approx([expected[key] for key in "TTR"], abs=1e-9)
    # In TM the field here is magnetic, which is also tmm's sign convention for r.
    assert powers.reflected_amplitude[powers.orders == 0] == pytest.approx(expected["r"], abs=1e-9)


@given(seeds, wavelengths, angles, polarizations, st.sampled_from([2.5, 3.7j, 0.1 + 3.7j]))
def test_power_is_conserved_without_loss_and_never_gained(seed, wavelength, angle, pol, index):
    rng = np.random.default_rng(seed)
    layers = [(rng.uniform(5, 200), rng.integers(3, size=4)) for _ in range(3)]
    wave = {"wavelength_nm": wavelength, "angle_deg": angle, "polarization": pol}
    powers = diffract(rng.uniform(20, 150, size=4), [1, 1.5, index], layers, **wave)
    total = powers.transmitted.sum() + powers.reflected.sum()
    assert total <= 1 + 1e-9
    if (index**2).imag == 0:
        assert total == pytest.approx(1, abs=1e-9)


@given(seeds, wavelengths, angles, polarizations)
def test_backward_power_is_that_of_the_grating_turned_over(seed, wavelength, angle, polarization):
    rng = np.random.default_rng(seed)
    grating = (rng.uniform(20, 150, size=4), [1, 0.5 + 2j])
    layers = [(rng.uniform(5, 80), rng.integers(2, size=4)) for _ in range(3)]
    wave = {"wavelength_nm": wavelength, "polarization": polarization}
    refracted = np.degrees(np.arcsin(np.sin(np.radians(angle)) / 1.5))
    upright = diffract(*grating, layers, angle_deg=angle, **wave)
    turned = diffract(*grating, layers[::-1], n_top=1.5, n_bottom=1, angle_deg=-refracted, **wave)
    assert upright.backward == pytest.approx(turned.transmitted.sum(), abs=1e-9)


def test_a_half_wave_layer_is_absent():
    wave = {"wavelength_nm": 600, "angle_deg": 0, "polarization": "TE"}
    assert diffract([100], [2], [(150, [0])], **wave).transmitted == pytest.approx(0.96, abs=1e-10)


def test_an_opaque_layer_passes_nothing():
    wave = {"wavelength_nm": 600, "angle_deg": 0, "polarization": "TM"}
    metal = 0.12 + 3.7j
    powers = diffract([100], [metal], [(50_000, [0])], **wave)
    assert powers.transmitted.sum() < 1e-30
    assert powers.reflected == pytest.approx(abs((metal - 1) / (metal + 1)) ** 2)


def test_slab_blocks_match_the_modes_of_the_layer():
    elements = PeriodicElements(np.array([0.2, 0.5, 0.3]), 3, kx=0.4)
    inverse_permittivity = 1 / np.array([1, -14 + 1j, 2.1])
    h = elements.matrix(stiffness=inverse_permittivity, mass=-1.0)
    p = elements.matrix(mass=inverse_permittivity)
    squares, modes = eig(h, p)
    decay = np.sqrt(squares)
    near, far = slab_blocks(h, p, 0.3, 24)
    assert near @ modes == pytest.approx(p @ modes * decay / np.tanh(0.3 * decay), abs=1e-9)
    assert far @ modes == pytest.approx(-p @ modes * decay / np.sinh(0.3 * decay), abs=1e-9)


@given(seeds)
def test_elimination_survives_zeros_on_the_diagonal(seed):
    rng = np.random.default_rng(seed)
    matrix = (np.eye(8) * 5 + rng.random((8, 8)) * (rng.random((8, 8)) < 0.3)) * np.exp(1j)
    matrix = rng.permutation(matrix)
    solution = np.eye(8, dtype=complex)
    _solve_in_place(matrix.copy(), solution)
    assert matrix @ solution == pytest.approx(np.eye(8), abs=1e-12)


@pytest.mark.parametrize("kx", [0, 0.4])
def test_the_modes_of_a_lossless_layer_give_the_same_blocks(kx):
    elements = PeriodicElements(np.array([0.2, 0.5, 0.3]), 3, kx)
    inverse_permittivity = 1 / np.array([1, 13, 2.1])
    h = elements.matrix(stiffness=inverse_permittivity, mass=-1.0)
    p = elements.matrix(mass=inverse_permittivity)
    *blocks, n_slices = modal_blocks(h, p, 0.3)
    assert n_slices == 1
    assert np.array(blocks) == pytest.approx(np.array(slab_blocks(h, p, 0.3, 24)), abs=1e-9)


def meent_orders(grating, indices, layers_nm, n_harmonics):
    """Return meent's transmitted and reflected power in the grating's orders."""
    result = meent.call_mee(
        backend=0,
        pol=int(grating.polarization == "TM"),
        n_top=grating.incident.index(500).real,
        n_bot=grating.substrate.index(500).real,
        theta=np.radians(grating.angle_deg),
        fto=[n_harmonics // 2, 0],
        wavelength=grating.wavelength_nm,
        period=[grating.period_nm],
        ucell=np.conj(indices)[:, None],  # meent's index is n − ik
        thickness=layers_nm,
        fourier_type=1,
    ).conv_solve()
    return (
        result.de_ti.ravel()[n_harmonics // 2 + grating.transmitted_orders],
        result.de_ri.ravel()[n_harmonics // 2 + grating.reflected_orders],
    )


@pytest.mark.parametrize(("polarization", "angle"), [("TE", 0), ("TM", 0), ("TM", 25), ("TE", -40)])
def test_each_order_of_three_materials_with_spacers_agrees_with_meent(polarization, angle):
    indices = {"n=1": 1, "n=1.6": 1.6, "n=2+0.05j": 2 + 0.05j}
    grating = Grating(
        indices.values(),
        (2, 8),
        period_nm=1100,
        row_nm=[300, 120],
        spacers={0: (1.3, 40), 1: (1.8, 200), 2: (1.2, 70)},
        wavelength_nm=600,
        angle_deg=angle,
        polarization=polarization,
    )
    [design] = grating.space.rvs(1, 0)
    rows = np.insert(
        np.vectorize(indices.get, [complex])(design), [0, 1, 2], [[1.3], [1.8], [1.2]], 0
    )
    transmitted, reflected = meent_orders(grating, rows, [40, 300, 200, 120, 70], 61)
    outputs = grating.outputs(design)
    assert outputs["transmitted"] == pytest.approx(transmitted, abs=5e-4)
    assert outputs["reflected"] == pytest.approx(reflected, abs=5e-4)
    assert grating(design) == -outputs["transmitted"][grating.transmitted_orders == 1]


@pytest.mark.parametrize("name", ["900-50", "1000-70", "1100-60"])
def test_random_deflectors_agree_with_meent(name):
    deflector = get_benchmark(f"deflector-{name}")
    silicon = deflector.materials[1].index(500)
    for design in deflector.space.rvs(2, 0):
        transmitted, _ = meent_orders(deflector, np.where([design], silicon, 1), [325], 121)
        assert deflector.outputs(design)["transmitted"] == pytest.approx(transmitted, abs=0.005)


def test_a_shift_of_the_pixels_turns_the_phase_of_each_order():
    grating = Grating([1, 2], 5, period_nm=1500, row_nm=200, wavelength_nm=600, resolution=4)
    design = np.array([1, 1, 0, 1, 0])
    before, after = grating.diffraction(design), grating.diffraction(np.roll(design, 1))
    assert before.orders.tolist() == [-3, -2, -1, 0, 1, 2, 3]
    phases = np.exp(-2j * np.pi * before.orders / 5)
    assert after.transmitted_amplitude == pytest.approx(before.transmitted_amplitude * phases)
    assert after.reflected_amplitude == pytest.approx(before.reflected_amplitude * phases)
    assert before.reflected[[0, -1]].tolist() == [0, 0]  # evanescent in air


def test_a_uniform_row_delays_the_transmitted_wave():
    grating = Grating([1, 2], 3, period_nm=900, row_nm=200, wavelength_nm=600, substrate=1)
    amplitudes = grating.outputs([0, 0, 0])["transmitted_amplitude"]
    assert amplitudes == pytest.approx([0, np.exp(2j * np.pi * 200 / 600), 0], abs=1e-9)


@pytest.mark.parametrize("polarization", ["TE", "TM"])
@pytest.mark.parametrize("design", [[0, 0, 0, 0], [1, 0, 1, 1]])
def test_power_is_conserved_exactly_at_a_rayleigh_anomaly(design, polarization):
    lengths = {"period_nm": 600, "row_nm": 300, "wavelength_nm": 600}
    grating = Grating([1, 2], 4, substrate=1, order=0, polarization=polarization, **lengths)
    outputs = grating.outputs(design)
    assert outputs["transmitted"].sum() + outputs["reflected"].sum() == pytest.approx(1)


def test_the_textbook_metal_grating_as_a_problem():
    metal = 0.22 + 6.71j
    lengths = {"period_nm": 1000, "row_nm": 1000, "wavelength_nm": 1000}
    goal = {"angle_deg": 30, "order": 0, "quantity": "reflectance"}
    grating = Grating([1, metal], 2, substrate=metal, **lengths, **goal)
    assert grating([1, 0]) == pytest.approx(-0.84848, abs=1e-3)
    te = grating.diffraction([1, 0], polarization="TE")
    assert te.reflected[te.orders == -1] == pytest.approx(0.73428, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"materials": [1.5]}, "two materials or more"),
        ({"shape": (2, 2, 2)}, "n_rows, n_pixels"),
        ({"order": 3}, r"the transmitted orders are \[-2, -1, 0, 1, 2\]"),
        ({"order": 2, "quantity": "reflectance"}, "does not propagate"),
        ({"quantity": "T"}, "quantity must be"),
        ({"spacers": {3: (1.5, 10)}}, "from 0 to 2"),
        ({"spacers": {1: 1.5}}, "A spacer is"),
        ({"spacers": {1: (1.5, 4e6)}}, "quarter-waves"),
        ({"period_nm": 1.0}, "Lengths are in nm"),
        ({"period_nm": 1e7}, "unknowns; the limit is"),
        ({"wavelength_nm": [500, 600]}, "wavelength_nm must be"),
        ({"incident": 1 + 1j}, "the incident medium must not"),
    ],
)
def test_bad_parameters_are_named(changes, message):
    lengths = {"period_nm": 1000, "row_nm": 100, "wavelength_nm": 600, "resolution": 2}
    with pytest.raises(ValueError, match=message):
        Grating(**{"materials": [1, 2], "shape": (2, 4)} | lengths | changes)
