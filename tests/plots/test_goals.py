"""Several objectives, limits on outputs, and a study that has been changed."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from binopt import plots
from binopt.space import Categorical, Integer, Real

TWO = {"objective": ["gain", "mass"], "direction": ["maximize", "minimize"]}
POINTS = [(1, 1), (3, 2), None, (2, 3), (5, 9), (4, 4)]


@pytest.fixture
def told(study):
    """Makes a study whose trials have these outputs, under these names."""

    def make(points, names=("gain", "mass"), **goal):
        outputs = [point and dict(zip(names, point, strict=True)) for point in points]
        return study(Integer(0, 99), list(range(len(points))), outputs, **goal)

    return make


def keys(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_two_objectives_show_the_front_the_limit_and_every_other_trial(ax, line, told):
    plots.plot_pareto(told(POINTS, limits={"mass": (None, 8)}, **TWO), ax=ax)
    assert_array_equal(line("Pareto set (3)"), [[1, 3, 4], [1, 2, 4]])
    assert_array_equal(line("evaluated (1)"), [[2], [3]])
    assert_array_equal(line("infeasible (1)"), [[5], [9]])
    assert "failed, not drawn (1)" in keys(ax)
    [limit] = ax.patches
    assert sorted([limit.get_y(), limit.get_y() + limit.get_height()]) == [8, ax.get_ylim()[1]]
    # From the best gain, the edge runs along that design's mass, since it dominates less gain.
    [edge] = [each for each in ax.lines if each.get_drawstyle() != "default"]
    assert edge.get_path().vertices.tolist() == [[4, 4], [3, 4], [3, 2], [1, 2], [1, 1]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == (
        "gain (higher is better)",
        "mass (lower is better)",
    )


@pytest.mark.parametrize("n", [3, 5])
def test_more_objectives_have_their_better_ends_on_top(ax, told, n):
    names, values = list("abcde"[:n]), np.random.default_rng(0).random((40, n))
    signs = np.resize([1, -1], n)
    directions = ["minimize" if sign > 0 else "maximize" for sign in signs]
    run = told(values.tolist(), names, objective=names, direction=directions)
    plots.plot_pareto(run, ax=ax)
    gains = -signs * values
    front = [i for i, own in enumerate(gains) if not (gains > own).all(axis=1).any()]
    [lines] = [each for each in ax.collections if each.get_label() == f"Pareto set ({len(front)})"]
    heights = (gains - gains.min(axis=0)) / np.ptp(gains, axis=0)
    assert_allclose(np.array(lines.get_segments())[..., 1], heights[front], atol=1e-12)


def test_without_a_feasible_trial_the_nearest_miss_is_marked(ax, line, told):
    points = [(5, [0.2, 0.9]), (3, [0.8, 0.7]), (4, [0.6, 1.0])]
    run = told(points, ("loss", "s"), objective="loss", limits={"s": (0.75, None)})
    plots.plot_pareto(run, ax=ax)
    assert_array_equal(line("infeasible (3)"), [[5, 3, 4], [0.2, 0.7, 0.6]])
    assert_array_equal(line("nearest miss: trial 1"), [[3], [0.7]])
    ax.clear()
    plots.plot_convergence(run, ax=ax)
    assert_array_equal(line("nearest miss: trial 1"), [[2], [3]])
    assert np.isnan(line("best so far")[1]).all()
    with pytest.raises(ValueError, match="nearest miss is trial 1"):
        plots.plot_design(run, ax=ax)


def test_a_penalty_does_not_flatten_the_front(ax, told):
    plots.plot_pareto(told([*POINTS, (0, 1e30)], **TWO), ax=ax)
    assert ax.get_ylim()[1] < 10
    assert "off the scale, not drawn (1)" in keys(ax)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 6)), min_size=1, max_size=10))
def test_the_hypervolume_is_the_count_of_dominated_squares(ax, line, told, points):
    ax.clear()
    plots.plot_convergence(told(points, limits={"gain": (2, None)}, **TWO), reference=(0, 5), ax=ax)
    squares, expected = None, []
    for gain, mass in points:
        if gain >= 2:
            squares = (squares or set()) | {(g, m) for g in range(gain) for m in range(mass, 5)}
        expected.append(np.nan if squares is None else len(squares))
    assert_array_equal(line("hypervolume")[1], expected)


def test_runs_share_one_default_reference(ax, line, told):
    runs = ("a", told([(1, 1), (11, 6)], **TWO)), ("b", told([(6, 11)], **TWO))
    plots.plot_convergence(*runs, ax=ax)
    assert ax.get_ylabel().endswith("from (0, 12)")
    assert (line("a")[1].tolist(), line("b")[1].tolist()) == ([11, 71], [6])


def test_a_large_front_is_drawn_from_end_to_end(ax, told):
    plots.plot_near_optimal(told([(n, n) for n in range(9)], **TWO), max_designs=3, ax=ax)
    labels = {each.get_text() for each in ax.get_yticklabels()}
    assert labels == {"trial 0: 0, 0", "trial 4: 4, 4", "trial 8: 8, 8"}


def test_the_models_of_each_objective_and_output_can_be_drawn(ax, line, study):
    def simulate(x):
        return {"gain": 2 * x["a"], "mass": 5 * x["b"], "heat": x["a"] - x["b"]}

    run = study({"a": Real(0, 1), "b": Real(0, 1)}, 20, simulate, **TWO)
    for output, first in ("gain", "a"), ("mass", "b"):
        plots.plot_importance(run, output=output, ax=ax)
        assert ax.get_yticklabels()[0].get_text() == first
        ax.clear()
    plots.plot_parity(run, output="heat", ax=ax)
    assert_allclose(line("forward")[1], [x["a"] - x["b"] for x in run.Xi[10:]], atol=1e-9)


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        (plots.plot_design, {}, "no single best design"),
        (plots.plot_change_costs, {}, "no single best design"),
        (plots.plot_parity, {}, r"pass one of \['gain', 'mass'\] as output"),
        (plots.plot_effects, {"output": "gian"}, "no output 'gian'; choose from .*'gain'"),
        (plots.plot_importance, {"output": "s"}, "'s' is not one real number"),
        (plots.plot_pareto, {"outputs": ["gain"]}, "needs 2 to 10"),
        (plots.plot_convergence, {"reference": [0]}, "finite number for each"),
    ],
)
def test_what_several_objectives_leave_open_is_asked_for(ax, told, plot, options, message):
    run = told([(1, 2, [1j, 2]), (2, 3, [0j, 1])], ("gain", "mass", "s"), **TWO)
    with pytest.raises(ValueError, match=message):
        plot(run, ax=ax, **options)


def test_discarded_trials_and_those_outside_an_edited_space(ax, line, study, caplog, tmp_path):
    space = {"t": Integer(0, 50, step=5), "kind": Categorical(["a", "b", "c"])}
    X = [{"t": t, "kind": kind} for t in range(0, 55, 5) for kind in "abc"]
    run = study(space, X, lambda x: x["t"] + 100 * (x["kind"] == "b"))
    run.discard(trial=9)
    run.set_params(space={"t": Integer(15, 50, step=5), "kind": Categorical(["a", "b"])})
    caplog.clear()
    plots.plot_convergence(run, ax=ax)
    assert len(line("infeasible (17)")[0]) + len(line("evaluated (15)")[0]) == len(X) - 1
    assert line("best so far")[1, -1] == 20
    ax.clear()
    plots.plot_effects(run.get_result(), ["kind", "t"], surrogate=run.surrogate, ax=ax)
    labels = [each.get_text() for each in ax.get_yticklabels()]
    assert labels == ["kind", "a", "b", "t", *map(str, range(15, 55, 5))]
    plots.write_report(run, tmp_path / "page.html")
    assert not caplog.records
