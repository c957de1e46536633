import sys

import gdstk
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from klayout import db
from PIL import Image
from scipy import ndimage

from binopt.fabrication import stack_table, write_bitmap, write_gds, write_grid, write_stack

MASK = np.array([[1, 1, 0], [0, 1, 0]])


def read_gds(path, layer=(1, 0)):
    """Return the drawn region as klayout reads it, its number of shapes, and the unit in nm."""
    layout = db.Layout()
    layout.read(str(path))
    shapes = layout.top_cell().shapes(layout.layer(*layer))
    return db.Region([shape.polygon for shape in shapes.each()]), shapes.size(), layout.dbu * 1000


def pixels(mask, height, width):
    sites = np.argwhere(mask[::-1]).tolist()
    return db.Region(
        [db.Box(j * width, i * height, (j + 1) * width, (i + 1) * height) for i, j in sites]
    )


@given(seed=st.integers(0, 2**32), size=st.integers(1, 14), fill=st.floats(0, 1))
def test_a_layout_is_exactly_the_mask(tmp_path_factory, seed, size, fill):
    path = tmp_path_factory.getbasetemp() / "random.gds"
    mask = np.random.default_rng(seed).random((size, 9)) < fill
    write_gds(mask, path, pitch_nm=(30, 70), layer=5, datatype=2)
    region, n_shapes, unit_nm = read_gds(path, (5, 2))
    assert unit_nm == pytest.approx(1)
    assert (region ^ pixels(mask, 30, 70)).is_empty()
    assert n_shapes == ndimage.label(mask)[1]


def test_a_layout_with_holes_passes_width_and_space_checks(tmp_path):
    mask = np.zeros((14, 14), int)
    mask[:10, :10], mask[2:8, 2:8], mask[4:6, 4:6], mask[12:] = 1, 0, 1, 1
    write_gds(mask, tmp_path / "a.gds", pitch_nm=100)
    region, n_shapes, _ = read_gds(tmp_path / "a.gds")
    assert (region.area(), n_shapes) == (mask.sum() * 100**2, 3)
    for check in (region.width_check, region.space_check):
        assert check(200).is_empty()
        assert not check(201).is_empty()


def test_a_polygon_with_too_many_corners_is_split(tmp_path):
    comb = np.array([np.ones(2400), np.arange(2400) % 2]).T
    write_gds(comb, tmp_path / "a.gds", pitch_nm=10)
    region, n_shapes, _ = read_gds(tmp_path / "a.gds")
    assert 1 < n_shapes < 5
    assert (region ^ pixels(comb, 10, 10)).is_empty()


@pytest.mark.parametrize(
    ("pitch", "unit"), [(12.5, 0.1), (1174.87 / 64, 0.001), (1e7 + 0.001, 0.1)]
)
def test_the_grid_is_as_fine_as_the_pitch_needs_and_the_size_allows(tmp_path, pitch, unit):
    write_gds(["Si", "air", "Si"], tmp_path / "a.gds", pitch_nm=pitch, value="Si")
    region, _, unit_nm = read_gds(tmp_path / "a.gds")
    assert unit_nm <= unit * 1.0001
    assert region.area() * unit_nm**2 == pytest.approx(2 * pitch**2, rel=1e-4)


@pytest.mark.parametrize("suffix", [".png", ".BMP", ".tif", ".pbm"])
def test_a_bitmap_is_black_where_the_mask_is_drawn(tmp_path, suffix):
    write_bitmap(MASK, tmp_path / f"a{suffix}", scale=2)
    with Image.open(tmp_path / f"a{suffix}") as image:
        assert np.array_equal(image, np.kron(MASK == 0, np.ones((2, 2))))


def test_a_grid_holds_the_values_and_names_stay_text(tmp_path):
    write_grid(MASK == 1, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "1,1,0\n0,1,0\n"
    write_grid(["Si", "=1+1"], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "Si,'=1+1\n"


def test_a_stack_merges_like_neighbours_across_absent_layers(tmp_path):
    layers = [("SiO2", 10.1), ("Ag", 0), ("SiO2", 20.2), ("Ag", 8), ("SiO2", np.int64(5))]
    table = stack_table(iter(layers))
    assert table.to_numpy().tolist() == [[1, "SiO2", 30.3], [2, "Ag", 8], [3, "SiO2", 5]]
    write_stack(layers, tmp_path / "a.xlsx")
    assert pd.read_excel(tmp_path / "a.xlsx").equals(table)


@pytest.mark.parametrize(
    ("write", "mask", "parameters", "message"),
    [
        (write_gds, MASK, {"pitch_nm": 0.3}, "at least 1 nm"),
        (write_gds, MASK, {"pitch_nm": "30"}, "pitch_nm must be"),
        (write_gds, MASK, {"pitch_nm": np.inf}, "too large for GDSII"),
        (write_gds, MASK, {"pitch_nm": 9, "layer": -1}, "layer must be"),
        (write_gds, MASK, {"pitch_nm": 9, "cell": "my cell"}, "cell's name"),
        (write_gds, [["Si", "air"]], {"pitch_nm": 9}, r"value=1; the mask has \['Si', 'air'\]"),
        (write_bitmap, [0, 0.98, 1], {}, "Round it first"),
        (write_bitmap, MASK, {}, "must end in"),
        (write_grid, np.ones((2, 2, 2)), {}, "one or two dimensions"),
        (write_grid, {"mask": MASK}, {}, "pass one entry"),
        (write_stack, [("Ag", -1)], {}, "A layer is"),
        (write_stack, ["Ag", "Au"], {}, "A layer is"),
    ],
)
def test_bad_input_is_named_and_keeps_the_earlier_file(tmp_path, write, mask, parameters, message):
    (path := tmp_path / "a.csv").write_text("earlier")
    with pytest.raises(ValueError, match=message):
        write(mask, path, **parameters)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_layout_that_was_cut_short_does_not_replace_the_earlier_one(tmp_path, monkeypatch):
    class CutShort(gdstk.Library):
        def write_gds(self, path, **options):
            super().write_gds(path, **options)
            path.write_bytes(path.read_bytes()[:100])

    monkeypatch.setattr(gdstk, "Library", CutShort)
    (path := tmp_path / "a.gds").write_text("earlier")
    with pytest.raises(OSError, match="could not be written whole"):
        write_gds(MASK, path, pitch_nm=10)
    assert path.read_text() == "earlier"


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gdstk", None)
    with pytest.raises(ModuleNotFoundError, match=r"binary-active-optimizer\[gds\]"):
        write_gds(MASK, tmp_path / "a.gds", pitch_nm=10)
