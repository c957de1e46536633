"""Materials and spectra from files. The samples are made up for these tests."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binopt.objectives import Material, MultilayerFilter
from binopt.objectives._material_files import read_index
from binopt.objectives._table import Table


@pytest.fixture
def write(tmp_path):
    def write(text, name="film.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def formula(number, coefficients, span="wavelength_range: 0.43 2.5"):
    return f"  - type: formula {number}\n    {span}\n    coefficients: {coefficients}\n"


def tabulated(kind, *rows):
    return f"  - type: tabulated {kind}\n    data: |\n" + "".join(f"      {row}\n" for row in rows)


@pytest.mark.parametrize(
    ("number", "coefficients", "expected"),
    [  # each worked out for λ = 2 µm from the database's sheet of formulas
        (1, "0.5 0.6 1 -0.1 3", (1.5 + 0.6 * 4 / 3 + 0.1 * 4 / 5) ** 0.5),
        (2, "0.5 0.6 0.1 -0.1 9", (1.5 + 0.6 * 4 / 3.9 + 0.1 * 4 / 5) ** 0.5),
        (3, "2 0.1 2 0.4 -2", 2.5**0.5),
        (4, "2 0.3 1 0.2 2 0.1 3 7 1 0.01 3", (2 + 0.6 / 3.96 - 0.8 / 3 + 0.08) ** 0.5),
        (5, "1.5 0.04 -2 0.016 -4", 1.511),
        (5, "1.5", 1.5),
        (6, "1e-4 0.05 200.25 0.002 50.25", 1.00039),
        (7, "3 0.1 0.2 1e-2 1e-3 1e-4", 3.0624 + 0.1 / 3.972 + 0.2 / 3.972**2),
        (8, "0.21 0.075 1 -0.015", 2**0.5),
        (9, "2 0.3 1 0.4 1.5 0.75", 2.3**0.5),
    ],
)
def test_each_formula_of_the_database(write, number, coefficients, expected):
    material = Material.from_file(write("DATA:\n" + formula(number, coefficients), "glass.yml"))
    assert material.index(2000) == pytest.approx(expected, abs=1e-14)
    assert (material.name, material.range_nm) == ("glass", (430, 2500))
    assert pickle.loads(pickle.dumps(material)).index(2000) == material.index(2000)


def test_an_unused_term_has_no_pole(write):
    path = write("DATA:\n" + formula(4, "4 0 0 0 0", "range: 0.5 2"), "old.YAML")
    assert Material.from_file(path).index(1000) == 2  # where λ² − 0⁰ vanishes


@pytest.mark.parametrize(
    ("entries", "index", "range_nm"),
    [
        (tabulated("nk", "0.4 2 0.1", "6.0e-1 3 3E-1"), 2.5 + 0.2j, (400, 600)),
        (tabulated("n", "0.4 2", "0.6 3"), 2.5, (400, 600)),
        (tabulated("n", "0.5 2"), 2, (500, 500)),
        (
            tabulated("k", "0.45 0", "0.7 1") + tabulated("n", "0.4 2", "0.6 3"),
            2.5 + 0.2j,
            (450, 600),
        ),
        (formula(5, "1.5") + tabulated("k", "0.3 0", "0.7 2e-8"), 1.5 + 1e-8j, (430, 700)),
    ],
)
def test_each_table_of_the_database(write, entries, index, range_nm):
    material = Material.from_file(write("DATA:\n" + entries, "a.yml"), name="film")
    assert material.index(500) == pytest.approx(index, abs=1e-14)
    assert (material.name, material.range_nm) == ("film", range_nm)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no DATA list"),
        ("DATA: [", "not valid YAML"),
        ("DATA:\n" + tabulated("n2", "0.5 1e-20"), "type 'tabulated n2'"),
        ("DATA:\n" + tabulated("k", "0.5 1"), "must give n once"),
        ("DATA:\n" + tabulated("nk", "0.5 1"), "in each row"),
        ("DATA:\n" + tabulated("nk", "0.5 1 0", "0.6 1"), "Row 2: a cell is empty"),
        ("DATA:\n" + tabulated("n", "0.5 1 0"), "more cells"),
        ("DATA:\n" + formula(5, "1") + tabulated("k", "0.1 0", "0.2 0"), "but k for"),
        ("DATA:\n" + formula(8, "1 2 3 4 5"), "coefficients must be 1 to 4 numbers"),
        ("DATA:\n" + formula(1, "0 1,5"), "coefficients must be"),
        ("DATA:\n" + formula(1, "0", ""), "wavelength_range must be 2 numbers"),
    ],
)
def test_bad_database_files_are_explained(write, text, message):
    with pytest.raises(ValueError, match=f"bad.yml.*{message}"):
        Material.from_file(write(text, "bad.yml"))


@pytest.mark.parametrize(
    "text",
    [
        "wavelength (nm),n,k\n400,2.5,0.1\n1200,2,0\n",
        "400,2.5,0.1\n1200,2,0",
        "\ufeffλ [µm];n;k\r\n0,4;2,5;0,1\r\n\r\n1,2;2;0\r\n;;\r\n",
        "Film,,\nRun,24,3\n\nk, Wavelength_nm, n, note\n0, 1200, 2,\n0.1, 400, 2.5, noisy\nEnd\n",
        '"lambda","Refractive index","Extinction",\n"400","2,5","1,0E-01",\n1200,2,0,\n',
        "# Wavelength scan\n# wavelength_um n k\n4.0D-01  2.5  1e\u22121\n# 0.5 9 9\n1.2 2 0\n",
        "Wavelength (Å)  n  k\n4000 2.5 .1\n12000 2. 0\n",
        "Wavelength\tn\tk\nmicrons\t\t-\n0.4\t2.5\t0.1\n1.2\t2\t0\n",
        "wl,n\n0.4,2.5\n1.2,2\n\nwl,k\n0.4,0.1\n0.8,0.05\n1.2,0\n",  # as the database exports
        "nm,n_real,n_imag\n400,2.5,0.1\nnm,n_real,n_imag\n1200,2,0\n",
        "Wavelength,n (300 K),k\num,,\n0.4,2.5,0.1\n1.2,2,0\n",
        "$\\lambda$ ($\\mu$m),n,k\n0.4,2.5,0.1\n1.2,2,0\n",
        "# wavelength in nm\n400 2.5 0.1\n1200 2 0\n",
        "wavelength n k\n# k is rough\n400 2.5 0.1\n1200 2 0\n",
        ",k,n\n400,0.1,2.5\n1200,0,2\n",  # as pandas writes an index of wavelengths
        ",nm,n,k\n0,400,2.5,0.1\n1,1200,2,0\n",
        "Échantillon\nnm,n,k\n400,2.5,0.1\n1200,2,0\n".encode("cp1252"),
        "nm\tn\tk\n400\t2.5\t0.1\n1200\t2\t0\n".encode("utf-16"),
        'nm,n,k\n400,2.5,0.1\n"1,200.0",2,0\n',
        "nm;n;k\n400;2,5;0,1\n1.200;2;0\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(write, text):
    film = Material.from_file(write(text))
    assert (film.name, film.range_nm) == ("film", (400, 1200))
    assert film.index([400, 800, 1200]) == pytest.approx([2.5 + 0.1j, 2.25 + 0.05j, 2])


@given(
    st.dictionaries(st.integers(100, 20_000), st.floats(-1e9, 1e9), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (", ", "."), (";", ","), ("\t", ","), ("  ", ","), ("|", ".")]),
    st.booleans(),
)
def test_any_numbers_survive_any_dialect(points, dialect, headed):
    delimiter, mark = dialect
    rows = [("wavelength", "y")] * headed + [(nm, repr(y)) for nm, y in points.items()]
    text = "\n".join(f"{nm}{delimiter}{y.replace('.', mark)}" for nm, y in rows)
    curve = Table(text, "sample", ["y"]).curve("y")
    assert list(zip(curve.wavelengths_nm, curve.values, strict=True)) == sorted(points.items())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("nm,n\n400,2\n".encode("utf-16-le"), "must be text"),
        ("0.4,2\n0.7,2\n", "known unit .* start at 0.4"),
        ("wavelength (eV),n\n400,2\n", "known unit"),
        ("wavelength (µm),n\n400,2\n".encode("cp1252"), "known unit"),
        ("wavenumber,n\n400,2\n", 'call one of them "wavelength'),
        ("nm,eps1,eps2\n400,2,1\n", 'needs "n" alone'),
        ("nm,n,loss\n400,2,1\n", 'needs "n" alone'),
        ("nm,n,\n400,2,1\n", 'needs "n" alone'),
        ("nm,n,T (K)\n400,2,300\n", 'needs "n" alone'),
        ("nm,eps_real,eps_imag\n400,4,1\n", "'eps_real', but needs n and k themselves"),
        ("nm,n^2\n400,4\n", "themselves"),
        ("nm,n-1\n400,3e-4\n", "themselves"),
        ("nm,n,k (x1000)\n400,2,3\n", "themselves"),
        ("nm,n,extinction (cm-1)\n400,2,3000\n", "themselves"),
        ("wavelength (10^-6 m),n\n0.4,2\n", "known unit"),
        ("wavelength,n\ncm-1,\n4000,2\n", "known unit"),
        ("A film\nAngstroms\nNK\n4000 2 0\n", "no header, and .* other units"),
        ("A film\nnm\nE1E2\n400 4 0\n", "no header"),
        ("# wavenumber n\n4000 2\n", "no header"),
        ("wl,n,lambda,k\n400,2,500,0\n", "side by side"),
        ("nm,n\n400,2\n700,2\nnm,n\n450,1.5\n650,1.5\n", "Row 5: a second table"),
        ("nm,n\n400,2\n500;2.1\n600,2\n", "Row 3: '500;2.1' is not a number"),
        ("nm,n (o),n (e)\n400,2,1\n", "keep only one"),
        ("nm,n,n\n400,2,1\n", "repeats a heading"),
        ("nm,n\n400,2\n500,n/a\n600,2\n", "Row 3: 'n/a' is not a number"),
        ("nm,n\n#DIV/0!,2\n500,2\n", "Row 2: '#DIV/0!' is not a number"),
        ("nm,n\n400,2\n,2\n600,2\n", "Row 3: a cell is empty"),
        ("nm,n\n400,2,5\n", "Row 2: .* more cells"),
        ("nm;n\n900;2\n1.200;2\n", "Row 3: '1.200' nm is ambiguous"),
        ("nm;n\n400;2.5\n500;2,4\n", "Row 3: '2,4' is not a number with"),
    ],
)
def test_an_unclear_table_is_explained(write, text, message):
    with pytest.raises(ValueError, match=f"film.csv.*{message}"):
        Material.from_file(write(text))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("nm,n,k\n400,2,0.1\n800,3,\n", "film.csv"),
        ("DATA:\n" + tabulated("n", "0.4 2", "0.8 3") + tabulated("k", "0.4 0", "0.5 1"), "a.yml"),
    ],
)
def test_a_short_table_of_k_can_be_left_out(write, text, name):
    fit = read_index(write(text, name), None, ignore_k=True)
    assert (fit.range_nm, fit(np.array(600.0))) == ((400, 800), 2.5)


def test_a_unit_may_be_given_but_not_contradicted(write):
    assert Material.from_file(write("0.4 2\n0.7 2\n"), unit="um").range_nm == (400, 700)
    with pytest.raises(ValueError, match="but unit is 'um'"):
        Material.from_file(write("nm,n\n400,2\n"), unit="um")
    with pytest.raises(ValueError, match="unit must be"):
        Material.from_file(write("400,2\n"), unit="eV")


@pytest.mark.parametrize(
    "text",
    [
        "400,0.2\n600,0.9\n",
        "wavelength (um),goal\n0.6,90%\n0.4,20 %\n",
        "nm,T (percent)\n400,20\n600,90\n",
        "nm,T\n,%\n400,20\n600,90\n",
        "nm,signal (a.u.)\n400,0.2\n600,0.9\n",
        "nm;R (%);%T;weight\n400;80;20;1\n600;10;90;3\n",
    ],
)
def test_a_target_file_sets_the_wavelengths_or_is_interpolated(write, text):
    own = MultilayerFilter([2.0], 1, target=write(text))
    assert own.wavelengths_nm.tolist() == [400, 600]
    assert own.target == pytest.approx([0.2, 0.9])
    finer = MultilayerFilter([2.0], 1, target=str(write(text)), wavelengths_nm=[400, 500])
    assert finer.target == pytest.approx([0.2, 0.55])
    with pytest.raises(ValueError, match=r"film\.csv is defined from 400 to 600 nm, not at 700"):
        MultilayerFilter([2.0], 1, target=write(text), wavelengths_nm=[500, 700])


def test_one_file_may_hold_a_stepped_target_and_its_weights(write):
    path = write("nm,reflectance,weight\n700,0,4\n500,0,2\n500,1,2\n400,1,1\n")
    goal = {"quantity": "reflectance", "target": path, "weighting": path}
    problem = MultilayerFilter([2.0], 1, wavelengths_nm=np.array([450, 499, 501, 600]), **goal)
    assert problem.target.tolist() == [1, 1, 0, 0]
    assert problem.weighting == pytest.approx([1.5, 1.99, 2.01, 3])
    with pytest.raises(ValueError, match=r"step at 500 nm.* Give wavelengths_nm"):
        MultilayerFilter([2.0], 1, **goal)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nm,Reflectance\n400,0.5\n", "none is 'transmittance'"),
        ("nm,first,second\n400,0.5,0.1\n", "none is 'transmittance'"),
        ("nm,target R\n400,0.5\n", "none is 'transmittance'"),
        ("nm,Rs\n400,0.5\n", "none is 'transmittance'"),
        ("nm,Abs\n400,0.5\n", "as 0 to 1, or in %"),
        ("nm,T (dB)\n400,0.5\n", "as 0 to 1, or in %"),
        ("nm,target (optical density)\n400,0.5\n", "as 0 to 1, or in %"),
        ("nm,T\n400,85\n", 'put "%" in the heading'),
    ],
)
def test_a_target_of_another_kind_is_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        MultilayerFilter([2.0], 1, target=write(text))


def test_a_misspelt_weighting_lists_the_choices():
    with pytest.raises(FileNotFoundError, match='"solar", "uniform"'):
        MultilayerFilter([2.0], 1, weighting="flat")
