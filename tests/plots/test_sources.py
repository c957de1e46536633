"""Studies with a cheaper fidelity, or with a related study."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from binopt import plots
from binopt.space import Binary, Fidelity

SPACE = {"mesh": Fidelity({"coarse": 1, "fine": 20}), "mask": Binary((2, 3))}
MASKS = ((np.random.default_rng(0).permutation(64)[:, None] >> np.arange(6)) & 1).reshape(-1, 2, 3)
WEIGHTS = np.array([[1, 2, 4], [8, 16, 32]])


def designs(meshes):
    return [{"mesh": mesh, "mask": mask} for mesh, mask in zip(meshes, MASKS, strict=False)]


def test_convergence_counts_cost_and_keeps_cheap_values_off_its_axis(ax, line, study):
    run = study(
        SPACE, designs(["coarse", "fine", "coarse", "fine"]), [-99, 5, -98, 3], surrogate="gp"
    )
    plots.plot_convergence(run, ax=ax)
    assert_array_equal(line("best so far"), [[1, 21, 22, 42], [np.nan, 5, 5, 3]])
    assert_array_equal(line("cheaper (2)")[0], [1, 22])
    assert (ax.get_xlabel(), ax.get_ylim()[0] > 2) == ("cost", True)
    ax.clear()
    other = study(SPACE, designs(["fine", "fine"]), [9, 1], surrogate="gp")
    plots.plot_convergence([run, other], ax=ax)
    assert_array_equal(line("best so far"), [[1, 20, 21, 22, 40], [np.nan, np.nan, 7, 7, 3]])


@pytest.fixture
def two_levels(study):
    X = designs(["coarse"] * 40) + designs(["fine"] * 16)
    y = [np.sum(WEIGHTS * x["mask"]) + 1000 * (x["mesh"] == "coarse") for x in X]
    return study(SPACE, X, y, surrogate="gp")


def test_the_fidelity_is_no_part_of_the_design_or_of_the_model_check(ax, line, two_levels):
    plots.plot_importance(two_levels, ax=ax)
    assert ax.images[0].get_array().data == pytest.approx(WEIGHTS, abs=2)
    ax.clear()
    plots.plot_design(two_levels, ax=ax)
    assert (ax.get_xlim(), ax.get_ylim()) == ((-0.5, 2.5), (1.5, -0.5))
    ax.clear()
    plots.plot_parity(two_levels, ax=ax)
    true, predicted = line("forward validation: 8 values")
    assert predicted == pytest.approx(true, abs=3)


def test_the_report_says_how_well_each_source_agrees(study, two_levels, tmp_path):
    def sources(run):
        plots.write_report(run, tmp_path / "page.html")
        section = (tmp_path / "page.html").read_text("utf-8").partition("Other sources")[2]
        return re.findall("<td>(.*?)</td>", section)[:3]

    assert sources(two_levels) == ["coarse", "40", "1.00"]
    values = (WEIGHTS * MASKS).sum(axis=(1, 2))
    inverted = study(SPACE["mask"], MASKS, -values).get_result()
    run = study(SPACE["mask"], MASKS[:8], values[:8], surrogate="gp", related=[inverted])
    assert sources(run.get_result())[1:] == ["64", "-1.00"]
