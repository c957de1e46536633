import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from binopt import plots
from binopt.solvers import IBOSolver
from binopt.space import Binary, Categorical, Integer, Real
from binopt.surrogates import CNNRegressor

WEIGHTS = np.array([3.0, -1, 0, 2, 0.5, -2])
ALL = (np.arange(64)[:, None] >> np.arange(6)) & 1


def test_a_model_that_only_remembers_gets_no_credit_even_for_repeats(ax, line, study):
    y = np.random.default_rng(0).normal(size=64)
    run = study(6, np.vstack([ALL, ALL]), np.tile(y, 2), surrogate=KNeighborsRegressor(1))
    assert_allclose(run.predict(ALL), y)
    for cv, label in (5, "5-fold cross-validation: 128"), ("forward", "forward validation: 44"):
        plots.plot_parity(run, cv=cv, ax=ax)
        true, predicted = line(f"{label} values\nR² = -")
        assert not np.isclose(true, predicted).any()


def test_forward_validation_predicts_from_earlier_trials_only(ax, line, study):
    run = study(Integer(0, 99), list(range(40)), list(range(40)), surrogate=KNeighborsRegressor(1))
    plots.plot_parity(run, ax=ax)
    true, predicted = line("forward validation: 20 values")
    assert_array_equal(true, range(20, 40))
    assert set((true - predicted).round(9)) <= {1, 2}  # the last value that it had been told


def test_the_share_within_two_deviations_is_counted(ax, line, study):
    class Mean(DummyRegressor):
        def predict(self, X, return_std=False):
            mean = super().predict(X)
            return (mean, np.ones(len(X))) if return_std else mean  # the deviation of its targets

    y = [-1, 1] * 10 + [0, 1.5, -1.5, 9]
    plots.plot_parity(study(6, ALL[:20], y[:20], surrogate=Mean()), ALL[20:24], y[20:], ax=ax)
    assert ax.get_legend().texts[0].get_text().endswith("75% within two deviations")
    assert_allclose(ax.collections[0].get_segments()[3], [[9, -2], [9, 2]], atol=1e-9)


def test_the_deviations_of_a_noisy_study_include_its_noise(ax, study):
    noise = np.random.default_rng(0).normal(size=100)
    run = study(Real(0, 1), np.linspace(0, 1, 60), noise[:60], surrogate="gp", noisy=True)
    plots.plot_parity(run, np.linspace(0.001, 0.999, 40), noise[60:], ax=ax)
    lengths = np.ptp(np.array(ax.collections[0].get_segments())[..., 1], axis=1)
    assert np.median(lengths) == pytest.approx(4, rel=0.3)


def test_parity_is_in_the_users_units_and_of_a_bounded_sample(ax, line, study):
    result = study(6, ALL, 1000 + ALL @ WEIGHTS, direction="maximize").get_result()
    plots.plot_parity(result, surrogate=LinearRegression(), max_samples=40, cv=3, ax=ax)
    true, predicted = line("3-fold cross-validation: 40 values\nR² = 1,")
    assert_allclose(predicted, true)
    assert true.min() > 990


def test_held_out_designs_exclude_the_told_the_failed_and_the_far_off(ax, line, study):
    y = np.append(ALL[:62] @ WEIGHTS, [np.nan, 1e30])
    plots.plot_parity(study(6, ALL[:40], y[:40]), ALL, y, ax=ax)
    assert_allclose(line("held out: 22 values, and 1 far off"), [y[40:62]] * 2, atol=1e-9)
    plots.plot_parity(LinearRegression().fit(ALL[:40], y[:40]), ALL[:3], [1, 2, 3], ax=ax)
    assert_allclose(line("given data"), [[1, 2, 3], y[:3]], atol=1e-9)


def test_values_that_are_taken_for_a_penalty_are_counted(ax, line):
    model = DecisionTreeRegressor().fit([[0], [1], [2], [3], [4]], [1, 2, 3, 1e6, 1e6])
    plots.plot_parity(model, [[0], [1], [2], [3], [4]], [1, 2, 3, 4, 1e6], ax=ax)
    assert line("given data: 3 values, and 1 far off, and 1 wrongly predicted").max() == 3


def test_the_largest_float_as_a_penalty_overflows_nothing(study, tmp_path):
    y = np.where(ALL[:, 0], ALL @ WEIGHTS, np.finfo(float).max)
    plots.write_report(study(6, ALL, y), tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8").count("<img") == 7


def test_the_importance_of_a_bit_in_a_sum_is_its_weight(ax, study):
    plots.plot_importance(study(6, ALL, ALL @ WEIGHTS), ax=ax)
    assert_allclose(ax.patches[0].get_data().values, abs(WEIGHTS), atol=1e-9)


def test_sites_that_act_only_together_matter_and_keep_their_place_in_a_grid(ax, study):
    X, tree = ALL.reshape(-1, 2, 3), DecisionTreeRegressor()
    plots.plot_importance(study(Binary((2, 3)), X, X[:, 0, 2] ^ X[:, 1, 0], surrogate=tree), ax=ax)
    assert_allclose(ax.images[0].get_array(), [[0, 0, 1], [1, 0, 0]], atol=1e-9)


def test_named_sites_are_ranked(ax, study):
    space = {"idle": Integer(1, 9), "kind": Categorical(["a", "b"]), "gap": Real(0, 3)}
    plots.plot_importance(study(space, 200, lambda x: x["gap"] + 2 * (x["kind"] == "a")), ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["kind", "gap", "idle"]
    # Two uniform draws are a third of their range apart, on average.
    assert_allclose([bar.get_width() for bar in ax.patches], [2, 1, 0], atol=0.1)


def test_effects_rank_the_categories_and_follow_a_number_in_its_steps(ax, line, study):
    worth = {"a": 1, "b": 5, "c": 3}
    space = {"kind": Categorical([*worth, "new"]), "pH": Real(6, 6.4, step=0.1)}
    X = [{"kind": kind, "pH": pH} for kind in worth for pH in (6, 6.1, 6.2, 6.3, 6.4)]
    y = [worth[x["kind"]] + 10 * (x["pH"] - 6) for x in X]
    plots.plot_effects(study(space, X, y, direction="maximize"), ["kind", "pH"], ax=ax)
    label_at = {label.get_position()[1]: label.get_text() for label in ax.get_yticklabels()}
    kinds, steps = ({label_at[h]: mean for mean, h in line(name).T} for name in space)
    # The linear model adds the effects of the two bits that code "new".
    assert list(kinds) == ["new (untried)", "b", "c", "a"]
    assert_allclose(list(kinds.values()), [9, 7, 5, 3])
    assert steps == pytest.approx({"6": 3, "6.1": 4, "6.2": 5, "6.3": 6, "6.4": 7})


def test_the_effects_in_a_sequence_are_a_map_of_category_against_site(ax, study):
    plots.plot_effects(study(6, ALL, ALL @ WEIGHTS), ax=ax)
    assert_allclose(ax.images[0].get_array(), [-WEIGHTS / 2, WEIGHTS / 2], atol=1e-9)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_the_cost_of_a_change_is_predicted_or_simulated(ax, study, direction):
    def value(x):
        return x.ravel() @ WEIGHTS

    run = study(Binary((2, 3)), ALL.reshape(-1, 2, 3), value, direction=direction)
    plots.plot_change_costs(run, ax=ax)
    plots.plot_change_costs(run.get_result(), lambda x: 2 * value(x), ax=ax)
    plots.plot_change_costs(3 * abs(WEIGHTS).reshape(2, 3), ax=ax)
    costs = np.array([image.get_array() for image in ax.images]).reshape(3, 6)
    assert_allclose(costs, np.outer([1, 2, 3], abs(WEIGHTS)), atol=1e-9)


def test_the_costs_of_named_sites_are_ranked(ax, study):
    space = {"n": Integer(0, 8, step=2), "bits": Binary(2)}
    run = study(space, 60, lambda x: x["n"] + x["bits"] @ [1, 5])
    plots.plot_change_costs(run, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["bits_1", "n", "bits_0"]
    assert_allclose([bar.get_width() for bar in ax.patches], [5, 2, 1])


def test_looking_changes_neither_a_run_nor_its_file(ax, study, tmp_path):
    options = {"surrogate": "fm", "solver": "ibo", "random_state": 0}
    seen = study(12, 20, np.sum, storage=tmp_path / "run.db", **options)
    before = (tmp_path / "run.db").read_bytes()
    for plot in (plots.plot_parity, plots.plot_effects, plots.plot_ibo_trace):
        plot(seen, ax=ax)
    assert (tmp_path / "run.db").read_bytes() == before
    assert_array_equal(seen.ask(3), study(12, 20, np.sum, **options).ask(3))


def test_ibos_trace_climbs_to_the_maximum_in_the_users_units(ax, line, study):
    run = study(6, ALL, 100 + ALL @ WEIGHTS, surrogate="fm", direction="maximize")
    plots.plot_ibo_trace(run, ax=ax)
    assert line("rounded")[1, [0, -1]] == pytest.approx([101.25, 105.5], abs=0.6)
    ax.clear()
    trace = IBOSolver(population_size=3).trace(run.surrogate_, 6, random_state=0)
    plots.plot_ibo_trace(trace, ax=ax)
    assert line("best so far: best start")[1, -1] == trace.values.min()


def test_a_networks_losses_and_maps_are_drawn_as_it_gives_them(ax, line, study):
    cnn = CNNRegressor(kernel_sizes=(3, 3), n_channels=3, n_members=2, max_epochs=2)
    run = study(Binary((2, 3)), 12, np.sum, surrogate=cnn)
    plots.plot_loss(run, ax=ax)
    assert_array_equal(line("training"), [[1, 2], run.surrogate_.loss_curve_])
    assert_array_equal(line("validation"), [[1, 2], run.surrogate_.validation_loss_curve_])
    ax.clear()
    plots.plot_feature_maps(run, ALL[5].reshape(2, 3), layer=0, member=1, ax=ax)
    maps = run.surrogate_.feature_maps(ALL[[5]], 0)
    assert_array_equal(ax.images[0].get_array(), maps[0, 1].reshape(3, 6))
    with pytest.raises(ValueError, match="layer must be from -2 to 1"):
        plots.plot_feature_maps(run, run.Xi[0], layer=2, ax=ax)


@pytest.mark.parametrize(
    ("plot", "y", "more", "message"),
    [
        (plots.plot_loss, [1, 2, 3], [], 'LinearRegression has no loss_curve_.*"cnn"'),
        (plots.plot_feature_maps, [1, 2, 3], [ALL[0]], "has no feature_maps"),
        (plots.plot_ibo_trace, [1, 2, 3], [], "needs a model with predict_gradient"),
        (plots.plot_parity, [1, 2, None], [], "needs 4 different designs.*there are 2"),
        (plots.plot_parity, [1, 2, 3], [ALL[:3], [1, 2, 3]], "new to the model"),
        (plots.plot_parity, [1, 2, 3], [ALL], "both X and y"),
        (plots.plot_parity, [1, 2, 3], [pd.DataFrame(ALL), pd.Series(ALL[:, 0])[::-1]], "orders"),
        (plots.plot_importance, [None] * 3, [], "no design has been told with a value"),
        (plots.plot_effects, [1, 2, 3], [["z"]], "sites must list some of"),
        (plots.plot_pareto, [1, 2, 3], [], "plot_convergence"),
        (plots.plot_design, [None] * 3, [], "no design to draw"),
        (plots.plot_near_optimal, [None] * 3, [], "no design to draw"),
        (plots.plot_spectrum, [1, 2, 3], [6], "needs a MultilayerFilter, a Grating or"),
    ],
)
def test_what_cannot_be_drawn_is_said(ax, study, plot, y, more, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plot(study(6, ALL[:3], y), *more, ax=ax)
    assert not ax.has_data()
