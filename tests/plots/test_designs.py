import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from binopt.objectives import AlloyLattice, Grating, GratingDiode, Material, MultilayerFilter
from binopt.plots import (
    plot_design,
    plot_effects,
    plot_importance,
    plot_near_optimal,
    plot_spectrum,
)
from binopt.space import Binary, Categorical, Integer, Real, Space

MATERIALS = [Material.constant(1.45, name="glass"), Material.constant(2.4, name="high")]
VISIONS = [  # normal; then protanopia, deuteranopia and tritanopia after Machado et al. 2009
    np.eye(3),
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
]


def seen_at(ax, *points):
    """Render the picture, and look the colour at each point up in its legend."""
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels, legend = np.asarray(canvas.buffer_rgba())[::-1], ax.get_legend()
    names = {
        tuple(np.rint(255 * np.array(patch.get_facecolor()))): text.get_text()
        for patch, text in zip(legend.get_patches(), legend.texts, strict=True)
    }
    return [names.get(tuple(pixels[y, x])) for x, y in ax.transData.transform(points).astype(int)]


def written(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.texts]


def test_24_categories_differ_in_colour_also_for_the_colour_blind(ax):
    plot_design(list(range(24)), Categorical(range(24), shape=24), ax=ax)
    rgb = ax.collections[0].get_facecolors()[:, :3]
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_xyz = np.array([[0.412, 0.358, 0.180], [0.213, 0.715, 0.072], [0.019, 0.119, 0.950]])
    for vision in VISIONS:
        xyz = (linear @ np.transpose(vision)).clip(0, 1) @ to_xyz.T / to_xyz.sum(axis=1)
        x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 4 / 29).T
        lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
        assert pdist(lab).min() > 14  # in CIELAB, about 2 is just noticeable


def test_a_cell_too_small_for_its_name_has_the_number_of_its_key(ax):
    names = [f"a long name of a ligand {n}" for n in range(1000)]
    plot_design(np.reshape(names[500:900:20], (4, 5)), Categorical(names, shape=(4, 5)), ax=ax)
    assert written(ax) == [f"#{n}" for n in range(1, 21)]
    assert ax.get_legend().texts[19].get_text() == f"#20 {names[880]}"
    assert len(np.unique(ax.collections[0].get_facecolors(), axis=0)) == 20


def test_a_coating_with_a_range_for_each_layer_is_drawn_on_its_pane(ax):
    coating = MultilayerFilter(MATERIALS, layer_nm=[Real(5, 50, step=5), 60], substrate_nm=4e6)
    plot_design({"thickness_nm_0": 40}, coating, ax=ax)
    assert seen_at(ax, (38, 0.3), (42, 0.3), (98, 0.3)) == ["glass", "high", "high"]
    assert written(ax) == ["glass", "high", "pane of 4 mm"]


def test_a_deflector_is_drawn_with_the_power_in_its_orders(ax, line):
    grating = Grating(MATERIALS, 4, period_nm=800, row_nm=100, wavelength_nm=600)
    plot_design([0, 1, 1, 0], grating, ax=ax)
    assert seen_at(ax, (190, 50), (210, 50), (610, 50)) == ["glass", "high", "glass"]
    ax.clear()
    plot_spectrum([0, 0, 0, 0], grating, ax=ax)  # a plain face of glass
    orders, reflected = line("reflected")
    assert_allclose(reflected, (0.45 / 2.45) ** 2 * (orders == 0), atol=1e-4)
    plot_spectrum([0, 1, 1, 0], grating, wavelengths_nm=[600, 1200], label="bar", ax=ax)
    assert_allclose(line("bar")[1], [-grating([0, 1, 1, 0]), 0])


def test_a_stack_is_drawn_to_scale(ax):
    plot_design(["high", "glass"], MultilayerFilter(MATERIALS, 2, layer_nm=[10, 90]), ax=ax)
    assert seen_at(ax, (8, 0.3), (12, 0.3)) == ["high", "glass"]
    assert ax.get_xlim() == (0, 100)


def test_stacks_of_free_thicknesses_are_compared_best_first(ax, study):
    space = MultilayerFilter(MATERIALS, 2, layer_nm=Real(5, 100)).space
    X = [{"material": ["high", "glass"], "thickness_nm": [d, 20]} for d in (80, 30, 55)]
    plot_near_optimal(study(space, X, [1.00001, 1, 2]), ax=ax)
    assert [each.get_text() for each in ax.get_yticklabels()] == ["trial 1: 1", "trial 0: 1.00001"]
    assert seen_at(ax, (40, 0.3), (60, 0.3), (40, 1.3), (90, 1.3)) == [
        "glass",
        None,
        "high",
        "glass",
    ]


def test_a_grating_is_drawn_in_cross_section(ax):
    diode = GratingDiode(n_pixels=2, n_rows=(1, 1), period_nm=400, row_nm=[20, 40])
    plot_design([[1, 0], [0, 1]], diode, ax=ax)
    seen = seen_at(ax, (100, 10), (300, 10), (100, 65), (100, 75), (300, 105))
    kinds = [name.partition(":")[0] for name in seen]
    assert kinds == ["metal", "cover", "spacer", "dielectric", "metal"]


@pytest.mark.parametrize(("neck", "under"), [(0.2, "metal"), (0, "dielectric")])
def test_a_grating_is_drawn_with_the_necks_that_are_simulated(ax, neck, under):
    diode = GratingDiode(n_pixels=4, n_rows=(2, 0), period_nm=400, neck=neck)
    plot_design([[0, 1, 0, 0], [0, 0, 1, 0]], diode, ax=ax)
    seen = seen_at(ax, (110, 30), (175, 30), (185, 30))
    assert [name.partition(":")[0] for name in seen] == ["dielectric", "dielectric", under]


def test_an_ordered_alloy_has_one_element_in_each_plane(ax):
    brass = AlloyLattice(["Cu", "Zn"], [[0, -1], [-1, 0]], n_cells=(2, 2, 1))
    plot_design(np.resize(["Cu", "Zn"], (2, 2, 1, 2)), brass, ax=ax)
    assert [text.get_text() for text in ax.texts] == ["z = 0", "z = 0.5"]
    centre = np.add(ax.patches[1].get_xy(), 0.4 + 0.5)
    assert seen_at(ax, (0, 0), (1, 1), centre, centre + 1) == ["Cu", "Cu", "Zn", "Zn"]


def test_an_array_keeps_its_orientation_and_its_types(ax):
    plot_design([[1, "1", "1"], ["1", "1", None]], Categorical([1, "1", None], shape=(2, 3)), ax=ax)
    assert seen_at(ax, (0.3, 0.3), (2.3, 0.3), (2.3, 1.3)) == ["1", "'1'", "None"]
    assert ax.yaxis_inverted()


@pytest.mark.parametrize("plot", [plot_design, plot_near_optimal, plot_importance])
def test_a_single_named_grid_is_drawn_as_an_unnamed_one(ax, study, plot):
    mask, masks, y = Binary((3, 4)), Binary((3, 4)).rvs(4, 0), [0, 1, 2, 3]
    figure, pictures = ax.figure, []
    for run in study(mask, masks, y), study({"mask": mask}, [{"mask": x} for x in masks], y):
        figure.clear()
        plot(run, ax=figure.subplots())
        (canvas := FigureCanvasAgg(figure)).draw()
        pictures.append(np.array(canvas.buffer_rgba()))
    assert_array_equal(*pictures)


def test_the_entries_of_a_dict_show_their_values(ax):
    space = {"gap": Real(0, 2), "mask": Binary(2), "kind": Categorical(["a", "b"])}
    plot_design({"gap": 0.25, "mask": [1, 0], "kind": "b"}, space, ax=ax)
    assert written(ax) == ["0.25", "1", "0", "b"]
    assert [label.get_text() for label in ax.get_yticklabels()] == list(space)


@pytest.mark.parametrize(
    "space",
    [
        Binary(),
        Integer(3, 3, shape=40),
        Real(6, 7.8, step=0.1, shape=3),
        Space(
            [Real(0, 1), Categorical(["a", "b"], descriptors=[[1], [2]])],
            candidates=[[0.5, "a"], [1, "b"]],
        ),
        Real(1e-3, 1, log=True, shape=(30, 2)),
        Categorical(range(40), shape=(2, 3, 2, 2, 2)),
        [Binary((2, 2)), Integer(1, 9, shape=30), Categorical(["only"])],
        {f"n{i}": Integer(0, 3) for i in range(30)},
    ],
    ids=lambda space: repr(space)[:30],
)
def test_every_site_of_any_space_is_drawn(ax, study, space):
    run = study(space, 6, list(range(6)))
    one, many, importance, effects = ax.figure.subplots(4)
    [cells] = plot_design(run, ax=one).collections
    assert len({path.vertices.tobytes() for path in cells.get_paths()}) == run.space_.n_sites
    assert plot_near_optimal(run, atol=9, ax=many).has_data()
    assert plot_importance(run, ax=importance).has_data()
    assert plot_effects(run, ax=effects).has_data()
    ax.figure.draw_without_rendering()


def test_spectra_are_those_of_fresnel_and_share_one_target(ax, line):
    options = {"wavelengths_nm": [800, 500, 600], "quantity": "reflectance"}
    coating = MultilayerFilter(MATERIALS, 1, layer_nm=600 / 4 / 2.4, **options)
    for name in ("glass", "high"):
        plot_spectrum([name], coating, label=name, ax=ax)
    assert_array_equal(line("target"), [[500, 600, 800], [1, 1, 0]])
    assert_allclose(line("glass")[1], (0.45 / 2.45) ** 2)
    assert line("high")[1, 1] == pytest.approx(((2.4**2 - 1.45) / (2.4**2 + 1.45)) ** 2)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("wavelength (nm)", "reflectance")


def test_one_wavelength_is_drawn_against_the_angle(ax, line):
    angles = [0, 20, 40, np.degrees(np.arctan(1.45)), 80]
    options = {"angle_deg": angles, "polarization": "TM"}
    plot_spectrum(["glass"], MultilayerFilter(MATERIALS, 1, wavelengths_nm=600, **options), ax=ax)
    assert_allclose(line("600 nm")[:, 3], [angles[3], 1])  # Brewster's
    assert ax.get_ylabel() == "transmittance (TM)"
    plot_spectrum(["glass"], MultilayerFilter(MATERIALS, 1, **options), wavelengths_nm=[500], ax=ax)
    assert line("5 angles")[1] == pytest.approx(line("600 nm")[1].mean())


def test_a_diode_is_drawn_only_where_its_metal_is_known(ax, line):
    metal = Material.table([590, 610], [0.1, 0.1], [3.7, 3.7], name="metal")
    diode, x = GratingDiode(n_pixels=2, n_rows=(1, 0), metal=metal), [[1, 0]]
    plot_spectrum(x, diode, ax=ax)
    assert_array_equal(line("forward")[0], [590, 594, 600, 606, 610])
    assert 1 - line("forward")[1, 2] + line("backward")[1, 2] == pytest.approx(diode(x))
