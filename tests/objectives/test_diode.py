from itertools import combinations

import meent
import numpy as np
import pytest
import tmm
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import ThreadpoolController

from binopt.objectives import GratingDiode, Material, get_benchmark

REFERENCES = [
    ("0" * 40, 0.966264, 0.966264),
    ("0111010000011100000000000001111000101101", 0.8425, 0.0011),
    ("0111000000011100000010011000110001000000", 0.8648, 0.0222),
    ("0010001100101010111101000011000000000000", 0.4969, 0.1246),
    ("1010110101100011111110000110111001011101", 0.2348, 0.0481),
    ("0111000000100011000000000000000000000000", 0.7240, 0.5797),
    ("0111001100100100110011111001000010001010", 0.4376, 0.0689),
]


def pixels(bits):
    return np.reshape(list(map(int, bits)), (4, -1))


WINNER = pixels(REFERENCES[2][0])


@pytest.fixture(scope="module")
def diode():
    return get_benchmark("diode")


@pytest.mark.parametrize(("bits", "forward", "backward"), REFERENCES)
def test_reference_values(diode, bits, forward, backward):
    design = pixels(bits)
    assert diode.transmittance(design) == pytest.approx((forward, backward), abs=0.01)
    assert diode(design) == pytest.approx(1 - (forward - backward), abs=0.01)
    fine = GratingDiode(metal=diode.metal, resolution=6)
    assert fine.transmittance(design) == pytest.approx((forward, backward), abs=0.002)


@given(seed=st.integers(0, 2**32), shift=st.integers(1, 9))
@settings(max_examples=15)
def test_shifts_and_the_mirror_image_are_equivalent(diode, seed, shift):
    [design] = diode.space.rvs(1, seed)
    value = diode(design)
    assert 0 <= value <= 1 + 1e-12  # only the forward light has orders besides the zero one
    assert diode(np.roll(design, shift, axis=1)) == pytest.approx(value, abs=1e-9)
    assert diode(design[:, ::-1]) == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize(("angle", "n_classes"), [(0, 21), (25, 27)])
def test_the_canonical_form_joins_exactly_the_designs_of_equal_value(angle, n_classes):
    # Every design with two metal pixels in three rows of six, corner contacts among them.
    diode = GratingDiode(n_pixels=6, n_rows=(3, 0), row_nm=[30, 20, 40], angle_deg=angle)
    rows = np.array([np.isin(range(18), pair) for pair in combinations(range(18), 2)], dtype=float)
    values, keys = diode.evaluate_rows(rows), np.array(diode.space.class_keys(rows))
    assert len(set(keys)) == n_classes
    is_same, is_equal = keys[:, None] == keys, abs(values[:, None] - values) < 1e-10
    assert is_equal[is_same].all()
    # Designs of half the period diffract nothing, so they all have the value 1.
    assert (is_same == is_equal)[values < 1 - 1e-10].all()


def test_the_benchmarks_designs_come_in_twenties(diode):
    images = [np.roll(side, shift, 1) for side in (WINNER, WINNER[:, ::-1]) for shift in range(10)]
    rows = diode.space.transform(images)
    assert len(set(diode.space.keys(rows))) == 20
    assert (diode.space.canonical_rows(rows) == min(rows.tolist())).all()


@pytest.mark.parametrize(("polarization", "tmm_name"), [("TE", "s"), ("TM", "p")])
def test_spectra_of_unbroken_films_agree_with_tmm(polarization, tmm_name):
    silver, silica = Material.builtin("Ag"), Material.builtin("SiO2")
    diode = GratingDiode(n_pixels=2, dielectric=silica, row_nm=15, spacer_nm=130)
    wavelengths, angles = np.array([[400], [900]]), np.array([0, 25, -70])
    forward, backward = diode.transmittance(
        pixels("00110011"), wavelengths, angle_deg=angles, polarization=polarization
    )
    assert forward.shape == (2, 3)
    for (row, column), value in np.ndenumerate(forward):
        nm = wavelengths[row, 0]
        metal, glass = silver.index(nm), silica.index(nm)
        stack = [1, metal, glass, metal, glass], [np.inf, 15, 145, 15, np.inf]
        expected = tmm.coh_tmm(tmm_name, *stack, np.radians(angles[column]), nm)["T"]
        assert (value, backward[row, column]) == pytest.approx((expected, expected), abs=1e-9)


@pytest.mark.parametrize("polarization", ["TE", "TM"])
@pytest.mark.parametrize(("anomaly", "angle"), [(450, 0), (450 * 1.45, 0), (450 * 1.5, 30)])
@pytest.mark.parametrize("design", [WINNER, 0 * WINNER])
def test_a_rayleigh_anomaly_is_close_to_its_neighbours(diode, design, anomaly, angle, polarization):
    wavelengths = anomaly + np.array([-1e-6, 0, 1e-6])
    spectra = diode.transmittance(design, wavelengths, angle_deg=angle, polarization=polarization)
    assert (np.ptp(spectra, axis=1) < 2e-3).all()


@pytest.mark.parametrize(("polarization", "tolerance"), [("TE", 2e-4), ("TM", 1e-3)])
def test_an_oblique_wave_on_a_staircase_agrees_with_meent(polarization, tolerance):
    design = pixels("1000110011101100")
    rows = np.where(design, 2.5, [[1], [1.45], [1.45], [1.45]])
    layers = np.insert(rows, 2, 1.45, axis=0)[:, None]
    depths = np.array([80, 80, 50, 80, 80])
    common = {"pol": int(polarization == "TM"), "fto": [25, 0], "fourier_type": 1}

    def rcwa(order, n_top, n_bot, sine):
        wave = {"theta": np.arcsin(sine / n_top), "wavelength": 600, "period": [700]}
        stack = {"ucell": layers[order], "thickness": depths[order], "n_top": n_top, "n_bot": n_bot}
        return meent.call_mee(**common, **wave, **stack).conv_solve().de_ti.sum()

    diode = GratingDiode(n_pixels=4, period_nm=700, row_nm=80, metal=2.5, resolution=4)
    expected = rcwa(np.s_[:], 1, 1.45, 0.5), rcwa(np.s_[::-1], 1.45, 1, -0.5)
    found = diode.transmittance(design, angle_deg=30, polarization=polarization)
    assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(("polarization", "tmm_name"), [("TE", "s"), ("TM", "p")])
@pytest.mark.parametrize(("cover", "angle"), [(1.33, 25), (1.9, 70)])  # the second reflects totally
def test_every_part_has_its_own_material_and_thickness(polarization, tmm_name, cover, angle):
    metal, filling, spacer, substrate = 0.2 + 3j, 2 + 0.05j, 1.2 + 0.01j, 1.6 + 3e-8j
    diode = GratingDiode(
        n_pixels=2,
        n_rows=(3, 2),
        row_nm=[11, 12, 13, 14, 15],
        spacer_nm=70,
        metal=metal,
        dielectric=filling,
        spacer=spacer,
        cover=cover,
        substrate=substrate,
        wavelength_nm=700,
        angle_deg=angle,
        polarization=polarization,
    )
    design = np.repeat([[0], [1], [0], [0], [1]], 2, axis=1)
    indices = [cover, cover, metal, filling, spacer, filling, metal, substrate]
    depths = [np.inf, 11, 12, 13, 70, 14, 15, np.inf]
    expected = tmm.coh_tmm(tmm_name, indices, depths, np.radians(angle), 700)
    assert diode.transmittance(design) == pytest.approx([expected["T"]] * 2, abs=1e-6)
    assert diode.reflectance(design) == pytest.approx(expected["R"], abs=1e-6)


@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(0, 3), st.sampled_from([0, 0.3j]))
@settings(max_examples=15)
def test_a_grating_gains_no_power_and_loses_none_without_loss(seed, above, below, loss):
    diode = GratingDiode(n_pixels=3, n_rows=(above, below), metal=2.5 + loss, angle_deg=20)
    [design] = diode.space.rvs(1, seed)
    forward, _ = diode.transmittance(design, [450, 700])
    total = forward + diode.reflectance(design, [450, 700])
    assert (forward >= 0).all()
    assert (total <= 1 + 1e-9).all()
    if not loss:
        assert total == pytest.approx(1, abs=1e-9)


def test_necks_change_only_designs_with_a_corner_contact(diode):
    bare = GratingDiode(metal=diode.metal, neck=0)
    contacts = pixels(REFERENCES[5][0])
    assert bare(WINNER) == diode(WINNER)
    assert abs(bare(contacts) - diode(contacts)) > 0.01


def test_a_neck_is_the_same_as_metal_drawn_with_finer_pixels():
    necked = GratingDiode(n_pixels=3, neck=0.25, resolution=7)
    drawn = GratingDiode(n_pixels=12, neck=0, resolution=3)
    design = pixels("100001000000")  # a contact across the edge of the period
    fine = np.repeat(design, 4, axis=1)
    fine[1, 0] = 1
    assert necked.transmittance(design) == pytest.approx(drawn.transmittance(fine), abs=0.003)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_pixels": 0}, "n_pixels"),
        ({"period_nm": -1}, "period_nm"),
        ({"period_nm": 1e6}, "unknowns; the limit"),
        ({"spacer_nm": 1e6}, "quarter-waves thick"),
        ({"row_nm": 1e6}, "quarter-waves thick"),
        ({"wavelength_nm": 0.6}, "Ag is defined from 248 to 12398 nm"),
        ({"angle_deg": 90}, "angle_deg"),
        ({"angle_deg": np.nan}, "angle_deg"),
        ({"polarization": "p"}, '"TE" or "TM"'),
        ({"dielectric": 1.45 + 0.1j}, "the dielectric must not"),
        ({"metal": 0.12 - 3.7j}, "k > 0 absorbs"),
        ({"substrate": 1.45 + 0.1j}, "the substrate must not"),
        ({"cover": 1 + 0.1j}, "the cover must not"),
        ({"n_rows": 4}, "above the spacer, below it"),
        ({"n_rows": (0, 2)}, "n_rows"),
        ({"row_nm": [20, 20]}, "row_nm must be a positive number, or 4 of them"),
        ({"angle_deg": [0, 10]}, "one number"),
        ({"neck": 0.5}, "neck"),
        ({"resolution": 2.5}, "resolution"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        GratingDiode(**parameters)


def test_a_parameter_cannot_be_changed_behind_the_solvers_back():
    diode = GratingDiode()
    with pytest.raises(AttributeError, match="make a new GratingDiode"):
        diode.wavelength_nm = 700
    assert diode.wavelength_nm == 600


def test_micrometres_are_not_taken_for_nanometres():
    for name in ("row_nm", "spacer_nm"):
        with pytest.raises(ValueError, match=f"{name} .* Lengths are in nm"):
            GratingDiode(**{name: 0.05})
    with pytest.raises(ValueError, match="Lengths are in nm"):
        GratingDiode(period_nm=0.45, row_nm=0.02, spacer_nm=0.05)


def test_blas_keeps_to_one_thread_in_a_solve_and_is_left_as_it_was(monkeypatch):
    blas, seen, solve = ThreadpoolController().select(user_api="blas"), set(), np.linalg.solve

    def n_threads():
        return max(each["num_threads"] for each in blas.info())

    monkeypatch.setattr(np.linalg, "solve", lambda *a: seen.add(n_threads()) or solve(*a))
    with blas.limit(limits=2):
        diode = GratingDiode(resolution=1)
        diode(np.eye(4, 10))
        diode.evaluate_rows(np.eye(40)[:16], n_jobs=4)
        assert (seen, n_threads()) == ({1}, 2)
