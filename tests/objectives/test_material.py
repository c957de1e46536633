import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binopt.objectives import Material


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


def test_the_benchmarks_titania_is_not_offered():
    with pytest.raises(ValueError, match="no built-in 'TiO2'"):
        Material.builtin("TiO2")
