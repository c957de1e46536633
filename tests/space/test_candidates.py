"""Lists of the only designs that may be proposed."""

import base64
import itertools
import json
import pickle
import zlib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from binopt import BinaryActiveOptimizer, SpaceExhausted, solvers
from binopt.constraints import Linear
from binopt.space import Binary, Categorical, Fidelity, Integer, Real, Space

BLOCKS = {"seq": Categorical(list("ADGV"), shape=3), "n": Integer(-5, 5), "x": Real(0, 1)}
FREE = Space(BLOCKS)
DESIGNS = FREE.rvs(40, 0)
TABLE = pd.DataFrame(FREE.flatten(DESIGNS), columns=FREE.site_names)


def listed(space):
    return sorted(space.values_of(np.vstack(list(space.chunks()))))


@pytest.mark.parametrize(
    "table",
    [
        DESIGNS,
        iter(DESIGNS),
        TABLE.assign(price=1).iloc[::-1, ::-1],
        pd.concat([TABLE, TABLE]).astype({"seq_0": "category", "n": "Int64"}),
        TABLE.to_numpy(),
        TABLE.to_dict("list"),
        list(TABLE.itertuples(index=False)),
        TABLE[["n", "x"]].assign(seq=["".join(x["seq"]) for x in DESIGNS]),
    ],
    ids=lambda table: type(table).__name__,
)
def test_any_table_gives_the_same_space(table):
    space = Space(BLOCKS, candidates=table)
    assert listed(space) == sorted(FREE.flatten(DESIGNS))
    assert space.describe() == Space(BLOCKS, candidates=TABLE).describe()


@pytest.mark.parametrize(
    ("block", "table", "expected"),
    [
        (Binary((2, 2)), np.eye(2)[None], [[1, 0, 0, 1]]),
        (Binary((2, 2)), np.array([[1, 0, 0, 1]]), [[1, 0, 0, 1]]),
        (Binary(2), pd.DataFrame({"p": [1], "q": [0]}), [[1, 0]]),
        (BLOCKS["seq"], ["VDG", "AAA"], [list("AAA"), list("VDG")]),
        (BLOCKS["seq"], pd.DataFrame({"variant": ["VDG"]}), [list("VDG")]),
        (Real(0, 1), pd.Series([0.5, 0.25], index=[7, 3]), [[0.25], [0.5]]),
        ([Binary(2), Real(0, 1)], [[[0, 1], 0.5]], [[0, 1, 0.5]]),
        (
            {"x": Real(0, 1), "f": Fidelity({"a": 1, "b": 2})},
            [{"x": 0.5}],
            [[0.5, "a"], [0.5, "b"]],
        ),
    ],
)
def test_other_forms_of_space(block, table, expected):
    assert listed(Space(block, candidates=table)) == expected


def test_a_long_list_is_stored_compactly_and_exactly():
    grid = np.indices((10,) * 5).reshape(5, -1).T[::2]
    space = Space(Integer(0, 9, shape=5), candidates=grid)
    text = json.dumps(space.describe())
    assert len(text) < len(grid)
    assert len(pickle.dumps(space)) < 30 * len(grid)
    assert Space.from_description(json.loads(text)) == space
    other = json.loads(text)  # as another build of zlib might have written it
    data = zlib.decompress(base64.b64decode(other["candidates"]["x0"]["indices"]))
    other["candidates"]["x0"]["indices"] = base64.b64encode(zlib.compress(data, 9)).decode()
    assert other != space.describe() == Space.normalize_description(other)
    reals = Space(Real(0, 1, shape=2), candidates=np.random.default_rng(0).random((2000, 2)))
    assert listed(Space.from_description(json.loads(json.dumps(reals.describe())))) == listed(reals)
    assert reals != Space(Real(0, 1, shape=2))


def test_constraints_fixing_and_outside_designs_go_with_candidates():
    space = Space(Space(BLOCKS, candidates=TABLE), constraints=[Linear(1, low=0, key="n")])
    space = space.including([others := ["W", "A", "A", 0, 0.5]])
    assert listed(space) == sorted(TABLE[TABLE.n >= 0].to_numpy().tolist())
    assert listed(space.fixing({"seq_0": "A"})) == [x for x in listed(space) if x[0] == "A"]
    told = [listed(space)[0], others, ["A", "A", "A", 0, 0.5], TABLE[TABLE.n < 0].iloc[0].tolist()]
    rules = space.broken_rules(space.rows_of(told))
    assert [rule and rule[:9] for rule in rules] == [None, "seq_0 is ", "it is not", "Linear(1."]
    with pytest.raises(ValueError, match="No allowed candidate has"):
        space.fixing({"x": 0.123})


def test_a_candidate_told_in_single_precision_is_listed():
    space = Space(BLOCKS, candidates=TABLE)
    told = TABLE.astype({"x": "float32"}).to_numpy(object)
    assert space.broken_rules(space.rows_of(told)) == [None] * len(TABLE)
    assert all(space.broken_rules(space.rows_of(TABLE.assign(x=TABLE.x * 0.999).to_numpy())))


def test_a_move_lands_on_another_candidate_nearby():
    rng = np.random.default_rng(0)
    space = Space(Real(0, 1, shape=3), candidates=rng.random((5000, 3)))
    rows = space.sample(200, rng)
    moved = space.mutate(rows, rng)
    assert space.feasible(moved).all()
    assert (moved != rows).any(axis=1).all()
    assert np.median(np.linalg.norm(moved - rows, axis=1)) < 0.1


@pytest.mark.parametrize("solver", ["auto", solvers.ExhaustiveSolver()])
def test_each_candidate_is_proposed_once(solver):
    optimizer = BinaryActiveOptimizer(
        Space(BLOCKS, candidates=TABLE[:16]), solver=solver, n_initial_points=8, random_state=0
    )
    asked = []
    for n in 8, 1, 2, 9:
        asked += (designs := optimizer.ask(n))
        optimizer.tell(designs, [x["x"] for x in designs])
    assert sorted(FREE.flatten(asked)) == sorted(FREE.flatten(DESIGNS[:16]))
    with pytest.raises(SpaceExhausted):
        optimizer.ask()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("list.csv", "a data frame, a list or an array"),
        ([], "from 1 to 2,000,000"),
        (itertools.repeat(DESIGNS[0]), "from 1 to 2,000,000"),
        (TABLE.drop(columns="n"), r"columns \['n'\] are missing"),
        (
            TABLE.assign(n=7),
            "design 0 has 7 in the column 'n'; the allowed values are the integers",
        ),
        (TABLE.assign(x=np.nan), "has nan in the column 'x'"),
        (TABLE.to_dict("list") | {"n": [1]}, "one length"),
        (TABLE.to_dict("list") | {"n": {"values": [1], "indices": "xx"}}, "damaged"),
        ([DESIGNS[0], {"n": 1}], "design 1 lacks the keys"),
        ([[1, 2]], "5 site values"),
        (TABLE.assign(n=-1), r"None of the candidates keeps \[Linear"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_table_is_named(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Space(BLOCKS, candidates=table, constraints=[Linear(1, low=0, key="n")])


@pytest.mark.parametrize(
    "block", [Binary(40), Categorical(range(20), shape=5), Real(0, 1, shape=6)], ids=repr
)
def test_a_list_too_long_to_score_is_searched_well(block):
    rng = np.random.default_rng(0)
    space = Space(block, candidates=block.draw((60_000, block.n_sites), rng))
    every, ranks = space.enumerate(0, space.size), []
    for seed in range(3):
        centre = rng.random(space.n_columns)
        model = SimpleNamespace(predict=lambda rows, at=centre: np.square(rows - at).sum(axis=1))
        rows, values = solvers.ClimbingSolver().solve(model, space, random_state=seed)
        assert space.feasible(rows).all()
        ranks.append((model.predict(every) < values[0]).sum())
    assert np.median(ranks) <= 1


@pytest.mark.parametrize(
    "solver",
    [solvers.AnnealingSolver, solvers.GeneticSolver, solvers.DPSOSolver, solvers.BeeColonySolver],
)
def test_other_solvers_stay_within_a_long_list(solver):
    space = Space(30, candidates=np.random.default_rng(0).integers(2, size=(40_000, 30)))

    def predict(rows):
        assert space.feasible(rows).all()
        return rows.sum(axis=1)

    search = solver(n_iterations=4, population_size=8)
    assert len(search.solve(SimpleNamespace(predict=predict), space, 3, random_state=0)[0]) == 3


@pytest.mark.parametrize("cause", ["single precision", "spreadsheet", "wider bounds"])
def test_a_rounded_candidate_can_win_and_is_not_proposed_again(cause):
    listed = pd.DataFrame({"t": [1.23456789123e-5, *np.random.default_rng(0).random(9)]})
    space = Space({"t": Real(0, 1)}, candidates=listed)
    told = listed.astype("f4") if cause == "single precision" else listed
    told = told.round(9) if cause == "spreadsheet" else told
    wide = Space({"t": Real(0, 100)}, candidates=listed)
    optimizer = BinaryActiveOptimizer(wide if cause == "wider bounds" else space)
    optimizer.tell(told[:-1], list(range(9)))
    assert optimizer.set_params(space=space).summarize().best_trial == 0
    assert [x["t"] for x in optimizer.ask(10)] == pytest.approx([listed.t[9]])
