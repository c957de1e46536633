import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from binopt.plots import plot_convergence
from binopt.space import Integer

NAN = np.nan


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.integers(0, 9), st.none() | st.integers(-5, 5)).map(lambda d: [*d.items()]),
    st.sampled_from([("minimize", min), ("maximize", max)]),
)
def test_the_line_is_the_best_feasible_value_so_far(ax, line, study, told, aim):
    X, y = [x for x, _ in told], [y for _, y in told]
    ax.clear()
    run = study(Integer(0, 9), X, y, direction=aim[0], constraints=[lambda x: x < 7])
    assert plot_convergence(run, ax=ax) is ax
    counts = range(1, len(told) + 1)
    best = [aim[1]([y for x, y in told[:n] if x < 7 and y is not None] or [NAN]) for n in counts]
    assert_array_equal(line("best so far"), [counts, best])


def test_each_evaluation_is_marked_as_what_it_was(ax, line, study):
    X, y = [0, 1, 9, 2, 3, 4], [1e30, None, -1, 4, 2, 3]
    plot_convergence(study(Integer(0, 9), X, y, constraints=[lambda x: x < 7]), ax=ax)
    assert_array_equal(line("evaluated (3)"), [[4, 5, 6], [4, 2, 3]])
    assert_array_equal(line("infeasible (1)"), [[3], [-1]])
    assert (line("failed (1)")[0], line("off the scale (1)")[0]) == (2, 1)
    assert -2 < ax.get_ylim()[0] < -1 < 4 < ax.get_ylim()[1] < 5


def test_the_first_values_of_a_converged_search_stay_on_the_scale(ax, line, study):
    plot_convergence(study(Integer(0, 19), list(range(20)), 0.3 ** np.arange(20)), ax=ax)
    assert line("evaluated (20)")[1, 0] == 1


def test_a_noisy_study_is_not_drawn_by_its_luckiest_draw(ax, line, study):
    plot_convergence(study(1, [[1], [0], [1], [0]], [-1, 0, 3, 1], noisy=True), ax=ax)
    assert_allclose(line("best so far (model's estimate)")[1], [1, 0.5, 0.5, 0.5])


def test_a_group_is_a_band_only_where_all_its_runs_have_a_value(ax, line, study):
    values = [None, 6, 1], [5, 4, 4], [9, 8, 7, 0]
    runs = [study(Integer(0, 9), list(range(len(y))), y).get_result() for y in values]
    plot_convergence(("three", runs), ("_one", runs[1]), true_minimum=-1, ax=ax)
    assert_array_equal(line("three: median and range of 3")[1], [9, 6, 4])
    [band] = ax.collections[0].get_paths()
    assert {(2, 4), (2, 8), (3, 1), (3, 7)} <= set(map(tuple, band.vertices))
    assert set(band.vertices[:, 0]) == {2, 3}
    assert any([4, 0] in each.get_xydata().tolist() for each in ax.lines)
    labels = [text.get_text().strip() for text in ax.get_legend().texts]
    assert labels[1:] == ["_one", "best possible"]


def test_runs_that_cannot_be_compared_are_refused(ax, study):
    low, high = (study(1, [[0]], [1], direction=each) for each in ("minimize", "maximize"))
    with pytest.raises(ValueError, match="all minimize or all maximize"):
        plot_convergence(low, high, ax=ax)
    with pytest.raises(ValueError, match="empty"):
        plot_convergence([], ax=ax)
    with pytest.raises(TypeError, match="optimizer or its result, not int"):
        plot_convergence([3, 2, 1], ax=ax)


def test_without_axes_a_new_figure_is_made_and_no_setting_changes(study):
    plt.switch_backend("agg")
    theirs, before = plt.subplots()[1], dict(matplotlib.rcParams)
    ours = plot_convergence(study(1, [[0]], [1]))
    plt.close("all")
    assert (bool(ours.lines), bool(theirs.lines), dict(matplotlib.rcParams)) == (1, 0, before)
