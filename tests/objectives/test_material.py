import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from binopt.objectives import Material, MultilayerFilter, get_benchmark
from binopt.objectives._fits import _ZIRCONIA


def test_silica_has_its_catalogue_index_and_abbe_number():
    n_f, n_d, n_c = Material.builtin("SiO2").index([486.13, 587.56, 656.27]).real
    assert n_d == pytest.approx(1.45846, abs=1e-5)
    assert (n_d - 1) / (n_f - n_c) == pytest.approx(67.8, abs=0.05)


def test_silver_is_near_the_measurements_of_johnson_and_christy():
    index = Material.builtin("Ag").index([495.9, 616.8, 984.0])
    assert index.imag == pytest.approx([3.093, 4.152, 6.992], rel=0.15)
    assert (index.real < 0.25).all()


def test_free_electrons_turn_transparent_at_the_plasma_frequency():
    metal = Material.lorentz_drude(2.0, [(1, 0, 0)], name="plasma", range_nm=(100, 2000))
    one_and_four_ev = [1239.842, 309.9605]
    assert metal.index(one_and_four_ev) == pytest.approx([3**0.5 * 1j, 0.75**0.5])


@given(st.floats(248, 12_398))
def test_silver_absorbs_over_its_whole_range(wavelength):
    index = Material.builtin("Ag").index(wavelength)
    assert index.real > 0
    assert index.imag > 0


def test_an_index_has_the_shape_of_its_wavelengths():
    glass = Material.constant(1.5)
    assert isinstance(glass.index(500), complex)
    assert glass.index([[400, 500]]).tolist() == [[1.5, 1.5]]


@pytest.mark.parametrize("wavelength", [0.6, 209, 3711, -500, np.nan, [500, 1e4]])
def test_nothing_is_extrapolated(wavelength):
    with pytest.raises(ValueError, match="SiO2 is defined from 210 to 3710 nm"):
        Material.builtin("SiO2").index(wavelength)


@pytest.mark.parametrize("index", [0, -1.5, 1.5 - 0.1j, np.nan, np.inf])
def test_an_impossible_index_is_refused(index):
    with pytest.raises(ValueError, match="k > 0 absorbs"):
        Material.constant(index)


def test_bad_fits_are_refused():
    with pytest.raises(ValueError, match="at 500 nm"):
        Material.sellmeier([(1, 0.5)], name="pole", range_nm=(400, 600)).index(500)
    with pytest.raises(ValueError, match=r"\(B, C\)"):
        Material.sellmeier([1, 0.5], name="flat", range_nm=(400, 600))
    with pytest.raises(ValueError, match="range_nm"):
        Material.sellmeier([(1, 0.1)], name="reversed", range_nm=(600, 400))


@pytest.mark.parametrize(
    ("name", "wavelength", "index", "tolerance"),
    [  # handbook values
        ("Al2O3", 589.3, 1.768, 1e-3),
        ("AlN", 589.3, 2.15, 0.02),
        ("BK7", 587.56, 1.5168, 1e-5),
        ("soda-lime", 589.3, 1.523, 1e-3),
        ("Y2O3", 589.3, 1.93, 0.01),
        ("ZrO2", 589.3, 2.15, 0.01),
        ("Au", 1000, 0.26 + 6.5j, 0.6),
        ("HfO2", 550, 1.9, 0.03),
        ("MgF2", 589.3, 1.3777, 1e-3),
        ("Si3N4", 1550, 2.0, 0.01),
        ("TiO2", 589.3, 2.613, 3e-3),
        ("ZnS", 10_000, 2.2, 1e-3),
    ],
)
def test_a_builtin_has_its_known_index_a_source_and_a_range(name, wavelength, index, tolerance):
    material = Material.builtin(name)
    assert material.index(wavelength) == pytest.approx(index, abs=tolerance)
    assert re.search(r"\(\d{4}\)", material.source)
    assert np.isfinite(material.index(np.linspace(*material.range_nm))).all()
    with pytest.raises(ValueError, match=f"{name} is defined from"):
        material.index(material.range_nm[1] + 1)


def test_zirconia_is_the_kramers_kronig_transform_of_its_absorption():
    def integrand(energy, strength, center, width, gap, photon):
        lorentz = strength * center * width / ((energy**2 - center**2) ** 2 + (width * energy) ** 2)
        return 2 / np.pi * lorentz * (energy - gap) ** 2 / (energy**2 - photon**2)

    for nm in (260, 313, 2500):
        terms = [quad(integrand, t[3], np.inf, args=(*t, 1239.84198 / nm))[0] for t in _ZIRCONIA]
        assert Material.builtin("ZrO2").index(nm) == pytest.approx(
            (1 + sum(terms)) ** 0.5, abs=1e-5
        )


def test_the_benchmarks_titania_is_not_offered():
    private = get_benchmark("filter2-4").materials[0]
    assert Material.builtin("TiO2").index(600).real - private.index(600).real > 0.1
    with pytest.raises(ValueError, match="no built-in 'glass'; choose from"):
        Material.builtin("glass")


def test_a_table_is_linear_between_its_rows_in_any_order():
    parts = Material.table([600, 400, 500], [1.4, 1.8, 1.5], [0, 0.2, 0.1], name="dye")
    joined = Material.table([400, 500, 600], [1.8 + 0.2j, 1.5 + 0.1j, 1.4], name="dye")
    for dye in (parts, joined):
        assert dye.index([400, 450, 600]) == pytest.approx([1.8 + 0.2j, 1.65 + 0.15j, 1.4])
        with pytest.raises(ValueError, match="dye is defined from 400 to 600 nm, not at 601"):
            dye.index(601)


@pytest.mark.parametrize(
    ("wavelengths", "n", "message"),
    [
        ([400, 500], [1, 2, 3], "one value for each"),
        ([], [], "one value for each"),
        ([400, 500], [1, np.nan], "nan at 500 nm"),
        ([400, 500, 400, 500], [1, 1, 2, 2], "two different values at 400 nm"),
    ],
)
def test_bad_tables_are_refused(wavelengths, n, message):
    with pytest.raises(ValueError, match=message):
        Material.table(wavelengths, n, name="dye")


def test_a_short_table_of_k_can_be_left_out(tmp_path):
    path = tmp_path / "film.yml"
    path.write_text(
        "DATA:\n- type: formula 5\n  wavelength_range: 0.3 2.5\n  coefficients: 2.0\n"
        "- type: tabulated k\n  data: |\n    0.4 0.1\n    0.5 -1e-17\n"
    )
    assert Material.from_file(path).index([400, 500]).tolist() == [2 + 0.1j, 2]
    with pytest.raises(ValueError, match=r"400 to 500 nm.* 300 to 2500 nm.*ignore_k=True"):
        Material.from_file(path).index(600)
    assert Material.from_file(path, ignore_k=True).index([300, 400, 2500]).tolist() == [2, 2, 2]


def test_rounding_below_zero_is_zero():
    film = Material.table([400, 500], [1.5, -1e-17], [-1e-17, 2], name="film")
    assert film.index([400, 500]).tolist() == [1.5, 2j]
    assert Material.constant(1.5 - 1e-12j).index(500) == 1.5
    target = {"target": [-1e-17, 1 + 1e-15], "weighting": [-1e-17, 1]}
    coating = MultilayerFilter([1.0], 1, substrate=1, wavelengths_nm=[400, 500], **target)
    assert coating(["n=1"]) == pytest.approx(0)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["Ag/nk/Johnson.csv", "Au/nk/Johnson.csv"], ["Ag/Johnson.csv", "Au/Johnson.csv"]),
        (["a/b/x.csv", "b/a/x.csv", "a/y.csv"], ["a/b/x.csv", "b/a/x.csv", "y"]),
        (["x.csv", "x.txt"], ["x.csv", "x.txt"]),
        (["x.csv", "old/x.csv"], ["x.csv", "old/x.csv"]),
        (["SiO2.csv"], ["SiO2.csv"]),
    ],
)
def test_files_of_the_same_name_get_distinct_names(tmp_path, files, names):
    materials = [Material.builtin("SiO2")]
    for n, file in enumerate(files, start=2):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(f"wavelength (nm),n\n400,{n}\n600,{n}\n")
        materials.append(Material.from_file(tmp_path / file))
    coating = MultilayerFilter(materials, 1, wavelengths_nm=[500])
    assert list(coating.space.categories) == ["SiO2", *names]
    assert [m.index(500) for m in coating.materials[1:]] == list(range(2, 2 + len(files)))
