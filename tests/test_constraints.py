"""Constraints, mixed spaces and equivalent designs, from `ask` to the result, for every solver."""

import itertools
import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from dwave.samplers import SimulatedAnnealingSampler
from sklearn.linear_model import Ridge

from binopt import BinaryActiveOptimizer, SpaceExhausted, minimize, solvers
from binopt._models import Data
from binopt._strategies._batches import spread
from binopt._study import Goal, Study
from binopt.constraints import Count, Linear
from binopt.space import Binary, Categorical, Integer, NoFeasibleDesign, Real, Space, as_plain
from binopt.surrogates import CNNRegressor, FactorizationMachineRegressor, MLPRegressor

SHORT = {"n_iterations": 4, "population_size": 8}
SOLVERS = {
    "annealing": solvers.AnnealingSolver(**SHORT),
    "bee_colony": solvers.BeeColonySolver(patience=1, **SHORT),
    "climbing": solvers.ClimbingSolver(n_moves=6, **SHORT),
    "dimod": solvers.DimodSolver(SimulatedAnnealingSampler(), num_reads=2, num_sweeps=10),
    "dpso": solvers.DPSOSolver(**SHORT),
    "exhaustive": solvers.ExhaustiveSolver(),
    "genetic": solvers.GeneticSolver(**SHORT),
    "ibo": solvers.IBOSolver(**SHORT),
    "ibo_paper": solvers.IBOSolver(rounding="paper", **SHORT),
    "local": solvers.LocalSearchSolver(**SHORT),
}
STACK = {"material": Categorical(["a", "b", "c"], shape=4), "nm": Real(10, 250, shape=4)}


def each_solver(*but):
    names = [name for name in SOLVERS if name not in but]
    return pytest.mark.parametrize("solver", [SOLVERS[name] for name in names], ids=names)


def make(space, solver="auto", **parameters):
    surrogate = FactorizationMachineRegressor(rank=1, max_iter=3)
    defaults = {"surrogate": surrogate, "n_initial_points": 3, "random_state": 0}
    return BinaryActiveOptimizer(space, solver=solver, **defaults | parameters)


def run(optimizer, batches=(3, 1, 3)):
    """Tell values that lure the model to rows of all ones, and return the designs asked for."""
    asked = []
    for n in batches:
        asked += (designs := optimizer.ask(n))
        rows = optimizer.space_.transform(designs)
        optimizer.tell(designs, -rows @ np.sqrt(np.arange(1, rows.shape[1] + 1)))
    return asked


def least_shift(x):
    return min(np.roll(x, shift).tolist() for shift in range(len(x)))


@each_solver("exhaustive")  # slow here; it lists under a count in the test of a vast space
@pytest.mark.parametrize("on_duplicate", ["next_best", "random"])
def test_three_ones_in_a_hundred_bits(solver, on_duplicate):
    space = Space(100, constraints=[Count(1, low=3, high=3)])
    optimizer = make(space, solver, on_duplicate=on_duplicate)
    assert [x.sum() for x in [*run(optimizer, (3, 2)), optimizer.suggest()]] == [3] * 6


@each_solver("exhaustive")
def test_a_fixed_composition(solver):
    counts = [Count(element, low=32, high=32) for element in "abcd"]
    designs = run(make(Space(Categorical(list("abcd"), shape=128), constraints=counts), solver))
    assert [set(Counter(x).values()) for x in designs] == [{32}] * 7


@each_solver()
def test_all_kinds_of_constraints_at_once(solver):
    rules = [Count(1, high=6), Linear(range(12), low=20, high=20), lambda x: x[0] != x[1]]
    for x in run(make(Space(12, constraints=rules), solver)):
        assert (x.sum() <= 6, x @ range(12), x[0] + x[1]) == (True, 20, 1)


def test_a_contradiction_names_both_rules_and_no_other():
    rules = [Count(1, low=10), Linear(range(48), high=900), Count(1, high=5)]
    with pytest.raises(
        ValueError, match=r"keep Count\(1, low=10\) and Count\(1, high=5\) together"
    ):
        Space(48, constraints=rules)


@each_solver()
def test_a_small_feasible_set_in_a_vast_space_runs_out_cleanly(solver):
    optimizer = make(Space(70, constraints=[Count(1, low=1, high=1)]), solver)
    assert sorted(x.argmax() for x in run(optimizer, (60, 8, 1, 5))) == list(range(70))
    with pytest.raises(SpaceExhausted):
        optimizer.ask()


def test_a_hopeless_callable_gets_a_bounded_search_and_a_message():
    calls = []

    def all_ones(x):
        calls.append(1)
        return x.all()

    with pytest.raises(NoFeasibleDesign, match=r"all_ones.*tell a feasible design"):
        minimize(np.sum, Space(60, constraints=[all_ones]), surrogate="fm")
    assert len(calls) < 25_000


@each_solver("exhaustive")
@pytest.mark.parametrize("on_duplicate", ["next_best", "random"])
def test_a_feasible_told_design_is_a_start(solver, on_duplicate):
    space = Space(60, constraints=[lambda x: x.sum() <= 2])
    optimizer = make(space, solver, on_duplicate=on_duplicate)
    optimizer.tell(np.zeros(60), 0.0)
    assert [x.sum() <= 2 for x in run(optimizer, (2, 2))] == [True] * 4


@each_solver()
def test_infeasible_data_teaches_but_never_wins(solver):
    X = np.array([x for x in itertools.product([0, 1], repeat=6) if sum(x) > 2])
    optimizer = make(Space(6, constraints=[Count(1, high=2)]), solver)
    optimizer.tell(X, X @ [-1, -9, -1, -1, -8, -1])
    x = optimizer.ask()
    assert x.sum() == 2
    assert x[1] == 1
    optimizer.tell(x, 5.0)
    result = optimizer.get_result()
    assert (result.x.tolist(), result.fun) == (x.tolist(), 5.0)
    np.testing.assert_array_equal(result.near_optimal(atol=100), [x])


@pytest.mark.parametrize("noisy", [False, True])
def test_the_default_builds_on_feasible_designs_though_infeasible_ones_are_better(noisy):
    first_starts = []

    class Watched(solvers.ClimbingSolver):
        def search(self, search):
            first_starts.append(search.starts[:1].tolist())
            super().search(search)

    optimizer = BinaryActiveOptimizer(
        12, solver=Watched(), constraints=[lambda x: x.sum() <= 2], noisy=noisy, random_state=0
    )
    X = np.vstack([1 - np.eye(12), 1 - np.eye(12), np.eye(12)[0]])
    optimizer.fit(X, -X.sum(axis=1)).ask()
    assert first_starts == [X[-1:].tolist()]


def test_the_default_keeps_every_rule_in_a_mixed_space():
    def is_capped(x):
        return x["material"][0] != "c"

    rules = [Count("a", low=2, high=2), Linear(1, low=400, high=400, key="nm"), is_capped]
    optimizer = BinaryActiveOptimizer(STACK, constraints=rules, random_state=0)
    for x in run(optimizer, (10, 1, 3, 1)):
        assert (list(x["material"]).count("a"), is_capped(x)) == (2, True)
        assert x["nm"].sum() == pytest.approx(400)


def test_the_default_pays_for_each_necklace_once():
    optimizer = BinaryActiveOptimizer(Space(7, canonical=least_shift), random_state=0)
    asked = run(optimizer, (10, 1, 4, 1, 9))
    assert len(asked) == len({tuple(least_shift(x)) for x in asked}) == 20
    with pytest.raises(SpaceExhausted):
        optimizer.ask()


def test_a_search_that_meets_only_equivalents_names_the_cause(monkeypatch):
    monkeypatch.setattr("binopt.space._space.MAX_TRIES", 100)
    optimizer = make(Space(30, canonical=np.zeros_like))
    optimizer.ask()
    with pytest.raises(NoFeasibleDesign, match=r"design\. Under canonical=zeros_like"):
        optimizer.ask()


def test_a_solver_that_ignores_the_space_is_overruled():
    class AllOnes(solvers.Solver):
        def search(self, search):
            search.score(np.ones((1, 8)))

    space, model = Space(8, constraints=[Count(1, high=2)]), Ridge().fit(np.eye(8), range(8))
    with pytest.warns(UserWarning, match="random designs take their place.*repair"):
        assert AllOnes().solve(model, space, random_state=0)[0].sum() <= 2


@each_solver()
def test_each_necklace_is_paid_for_once(solver):
    optimizer = make(Space(6, canonical=least_shift), solver)
    asked = [*run(optimizer, (3, 1, 4)), *optimizer.ask(2), *optimizer.ask(9)]
    assert len({tuple(least_shift(x)) for x in asked}) == len(asked) == 14
    with pytest.raises(SpaceExhausted):
        optimizer.ask()


def test_canonical_is_called_on_few_designs():
    calls = []
    space = Space(30, canonical=lambda x: calls.append(1) or least_shift(x))
    run(make(space, "genetic"), (3, 1, 1))
    assert len(calls) <= 10


def test_a_told_design_is_put_to_a_callable_no_more_often_however_many_asks_follow():
    asked = Counter()

    def allows(x):
        asked[x.tobytes()] += 1
        return x.sum() < 50

    optimizer = make(60, SOLVERS["genetic"], constraints=[allows])
    run(optimizer, [12])  # enough to start from, since a start is checked again
    optimizer.tell(ones := np.ones(60, dtype=int), 1e3)
    run(optimizer)
    assert asked[ones.tobytes()] == 2  # when it is told, and for the first ask


def test_a_batch_passes_over_equivalents_for_the_next_best():
    space = Space(12, canonical=least_shift)
    first, other = np.tri(12)[[2, 8]]
    data = Data.of(Study(space, Goal()))
    found = np.array([np.roll(first, 6), np.roll(other, 3), other, np.arange(12) % 2])
    worse = SimpleNamespace(predict=lambda rows: np.full(len(rows), 9.0))
    rows = spread((found, np.arange(4.0)), 2, worse, first[None], data, np.random.default_rng(0))
    np.testing.assert_array_equal(rows, found[[1, 3]])


def test_winners_really_differ():
    optimizer = make(Space(4, canonical=least_shift))
    optimizer.tell([[1, 0, 0, 0], [0, 0, 1, 0], [1, 1, 0, 0]], [1, 1, 1.05])
    np.testing.assert_array_equal(
        optimizer.get_result().near_optimal(), [[1, 0, 0, 0], [1, 1, 0, 0]]
    )
    optimizer = make(Real(0, 10))
    optimizer.tell([5.0, 5.01, 5.6, 9.0], [1, 1.01, 1.02, 1.03])
    assert optimizer.get_result().near_optimal() == [5.0, 9.0]
    assert optimizer.get_result().near_optimal(min_distance=0.5) == [5.0, 5.6, 9.0]


@each_solver("exhaustive", "dimod")
def test_a_mixed_space_with_constraints(solver):
    rules = [Count("c", high=1), Linear(1, high=300, key="nm")]
    for x in run(make(Space(STACK, constraints=rules), solver)):
        assert list(x["material"]).count("c") <= 1
        assert x["nm"].sum() <= 300


@pytest.mark.parametrize(
    "surrogate",
    [CNNRegressor(max_epochs=1, kernel_sizes=[3]), MLPRegressor(max_epochs=1), "auto"],
    ids=["cnn", "mlp", "default"],
)
def test_other_surrogates_on_a_mixed_space(surrogate):
    space = Space(STACK | {"n": Integer(1, 9)}, constraints=[Count("c", high=1)])
    designs = run(make(space, surrogate=surrogate))
    assert [list(x["material"]).count("c") <= 1 for x in designs] == [True] * 7


@pytest.mark.parametrize(
    ("solver", "block", "message"),
    [
        ("exhaustive", Real(0, 1), "Integer or a Categorical"),
        ("dimod", Real(0, 1), "AnnealingSolver"),
        ("dimod", Integer(0, 9), "Categorical of their values"),
    ],
)
def test_what_cannot_work_is_refused_before_the_first_simulation(solver, block, message):
    with pytest.raises(ValueError, match=message):
        minimize(pytest.fail, [Binary(2), block], surrogate="fm", solver=SOLVERS[solver])


@pytest.mark.parametrize(
    "blocks",
    [STACK, list(STACK.values()), [Real(1e-9, 1, log=True), Integer(1, 9)], Real(0, 1), Binary(4)],
    ids=str,
)
def test_designs_are_known_again_through_json_and_tables(blocks):
    optimizer = make(blocks)
    one, *others = as_plain(optimizer.ask(3))
    optimizer.tell(json.loads(json.dumps(one)), 0.0)
    optimizer.tell(json.loads(json.dumps(others)), [1.0, 2.0])
    assert not optimizer.pending

    table, copy = optimizer.get_result().to_dataframe(), make(blocks)
    copy.tell(table.iloc[:2, ::-1], table.y[:2])
    copy.tell(table.iloc[2:] if isinstance(blocks, Real) else table.iloc[2], 2.0)
    assert as_plain(copy.Xi) == [one, *others]


def test_the_table_of_a_dict_space():
    optimizer = make({"x": Integer(0, 5), "y": Real(0, 1), "kind": Categorical(["a", None])})
    optimizer.tell(pd.Series({"y": 0.3, "kind": "a", "x": 2}), 7.0)
    table = optimizer.get_result().to_dataframe()
    assert table.to_dict("records") == [{"x": 2, "y": 0.3, "kind": "a", "y_": 7.0}]
    assert table.dtypes.tolist() == [int, float, object, float]
    with pytest.raises(ValueError, match=r"lacks the columns \['x'\]"):
        make(optimizer.space).tell(pd.DataFrame({"X": [1], "y": [0.1], "kind": ["a"]}), [1])


@pytest.mark.parametrize("form", [list, pd.DataFrame, lambda X: [list(x.values()) for x in X]])
def test_mixed_data_gets_a_space_to_paste(form):
    X = form([{"kind": "a", "n": 3, "size": 0.5}, {"kind": "b", "n": 7, "size": 2.0}])
    with pytest.raises(ValueError, match="space=") as caught:
        make(None).fit(X, [1, 2])
    space = make(eval(str(caught.value).partition("space=")[2])).fit(X, [1, 2]).space_
    assert space.blocks == (Categorical(["a", "b"]), Integer(3, 7), Real(0.5, 2))
