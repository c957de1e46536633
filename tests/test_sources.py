"""Cheaper levels and related studies."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.linear_model import Ridge

from binopt import BinaryActiveOptimizer, minimize
from binopt._models._likeness import find_likeness
from binopt.callbacks import StopOnNoProgress
from binopt.cli import main
from binopt.solvers import ClimbingSolver
from binopt.space import Binary, Categorical, Fidelity, Real, Space
from binopt.surrogates import CNNRegressor, GPRegressor, lent_cache

N = 16
QUICK = {"solver": ClimbingSolver(n_iterations=4, population_size=6, n_moves=16)}
MESH = Fidelity({"coarse": 1, "fine": 20})
SPACE = {"x": N, "mesh": MESH}
BITS = np.random.default_rng(0).integers(2, size=(60, N))
WEIGHTS = np.random.default_rng(0).normal(size=N)
LEAST = WEIGHTS.clip(max=0).sum()


def true(x):
    return float(WEIGHTS @ x)


def other(x):
    """A function that has no correlation with any linear one."""
    spins = 2.0 * x - 1
    return float(spins[1:] @ spins[:-1] + 0.5 * spins[2:] @ spins[:-2])


def simulate(x):
    """The cheap levels are far too low, on another scale, and a little wrong."""
    exact = true(x["x"])
    return exact if x["mesh"] == "fine" else 3 * exact + 0.2 * other(x["x"]) - 100


def study_of(func, X=BITS, space=N, **parameters):
    optimizer = BinaryActiveOptimizer(space, **parameters)
    optimizer.tell(list(X), [func(x) for x in X])
    return optimizer.get_result()


def at(mesh, X):
    return [{"x": x, "mesh": mesh} for x in X]


def test_a_cheap_level_finds_the_optimum_with_few_dear_calls_and_never_wins():
    gaps = []
    for seed in range(3):
        result = minimize(simulate, SPACE, max_cost=160, random_state=seed, **QUICK)
        meshes = np.array([x["mesh"] for x in result.x_iters])
        assert result.cost == np.where(meshes == "fine", 20, 1).sum() <= 160
        assert (result.feasible == (meshes == "fine")).all()
        assert result.x["mesh"] == "fine"
        assert not result.excluded
        cheap = {x["x"].tobytes() for x in result.x_iters if x["mesh"] == "coarse"}
        assert sum(x["x"].tobytes() in cheap for x in result.x_iters if x["mesh"] == "fine") > 5
        gaps.append(result.fun - LEAST)
    assert np.median(gaps) < 0.2  # the best of 10 random designs is about 4 away


def test_a_useless_level_takes_a_small_share():
    def func(x):
        return (true if x["mesh"] == "fine" else other)(x["x"])

    result = minimize(func, SPACE, max_cost=500, random_state=0, **QUICK)
    assert result.costs[~result.at_target].sum() < 0.15 * result.cost
    assert result.fun < LEAST + 0.5


@pytest.mark.parametrize("scale", [1e6, -1e-3])
def test_a_related_study_helps_on_any_scale_and_sign(scale):
    related = [study_of(lambda x: scale * true(x) + 5), study_of(other)]
    optimizer = BinaryActiveOptimizer(N, related=related, random_state=0, **QUICK)
    assert [each.is_used for each in optimizer.agreement()] == [False, False]
    for _ in range(10):
        optimizer.tell(x := optimizer.ask(), true(x))
    result, (similar, unlike) = optimizer.get_result(), optimizer.agreement()
    assert result.nfev == 10
    assert result.fun < LEAST + 0.3
    assert np.sign(scale) * similar.correlation > 0.9
    assert similar.is_used
    assert (similar.n_results, unlike.is_used) == (60, False)


def test_the_likeness_is_that_of_the_formula():
    rng, space = np.random.default_rng(1), Space(N)
    signal, noise = rng.normal(size=(2, 60))
    values = 2 * signal + 0.1 * rng.normal(size=60)
    warp, weights = find_likeness(space, BITS, values, [noise, signal], False)
    assert list(weights) == [1]
    assert weights[1] == pytest.approx(np.polyfit(signal, warp.apply(values), 1)[0], rel=0.05)
    draws = rng.normal(size=(40, 60))
    assert sum(bool(find_likeness(space, BITS, values, [each], False)) for each in draws) < 10


def test_a_lent_kernel_stays_as_it_is_but_for_the_warp():
    lender = GPRegressor(random_state=0).fit(BITS, np.exp(BITS @ WEIGHTS))
    borrower = GPRegressor(warm_start=True)
    borrower.restore(lent_cache(lender, 9))
    own = borrower.fit(BITS[:9], BITS[:9, 0]).hyperparameters_
    differing = [name for name in own if (own[name] != lender.hyperparameters_[name]).any()]
    assert (differing, own["skew"]) == (["skew"], 0)


def test_many_cheap_results_do_not_crowd_out_the_dear_ones():
    X = np.unique(np.random.default_rng(1).integers(2, size=(2000, N)), axis=0)
    optimizer = BinaryActiveOptimizer(SPACE, random_state=0, **QUICK)
    for designs in at("fine", BITS[:12]), at("coarse", X):
        optimizer.tell(designs, list(map(simulate, designs)))
    # At new designs the cheap level's own error, 0.14 of the spread, cannot be learnt from twelve.
    for mesh, rows, share in (
        ("fine", BITS[:12], 0.05),
        ("fine", BITS[12:], 0.3),
        ("coarse", BITS, 0.1),
    ):
        exact = list(map(simulate, designs := at(mesh, rows)))
        assert np.mean((optimizer.predict(designs) - exact) ** 2) < share**2 * np.var(exact)
    mixed = [*at("fine", BITS[:2]), *at("coarse", BITS[:2])][::-1]
    assert optimizer.predict(mixed, return_std=True)[0] == pytest.approx(
        list(map(simulate, mixed)), abs=0.5
    )


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "a", "limits": {"b": (0, None)}},
        {"objective": ["a", "b"], "direction": ["minimize", "maximize"]},
        {"objective": lambda out: out["a"] - out["b"], "noisy": True},
        {"objective": "a", "surrogate": Ridge(), "constraints": [lambda x: x["x"].sum() < 10]},
        {"objective": "a", "surrogate": CNNRegressor(max_epochs=2, n_members=2), "solver": "ibo"},
    ],
    ids=["limit", "pareto", "noise", "ridge", "cnn"],
)
def test_three_levels_and_a_related_study_in_batches_with_failures(parameters):
    def outputs(x):
        return {"a": true(x), "b": other(x)}

    space = {"mesh": Fidelity({"fine": 12, "coarse": 1, "medium": 3}), "x": N}
    related = study_of(outputs, BITS[:20], objective="a")
    optimizer = BinaryActiveOptimizer(space, related=related, random_state=0, **QUICK | parameters)
    for n in 12, 10, 2, 3:
        designs = optimizer.ask(n)
        assert len({(x["mesh"], x["x"].tobytes()) for x in designs}) == n
        optimizer.tell(designs, [None if x["x"][:3].all() else outputs(x["x"]) for x in designs])
    result = optimizer.get_result()
    assert {x["mesh"] for x in result.x_iters} == {"coarse", "medium", "fine"}
    assert all(x["mesh"] == "fine" for x in np.ravel(result.x))
    assert [each.name for each in optimizer.agreement()] == ["coarse", "medium", "related 1"]
    assert optimizer.predict(result.x_iters, output="b").shape == (27,)
    assert optimizer.suggest(fixed={"mesh": "medium"})["mesh"] == "medium"


def test_a_short_run_has_a_winner_and_cheap_calls_do_not_use_up_patience():
    assert minimize(simulate, SPACE, n_calls=3).at_target.tolist() == [False, False, True]
    optimizer = BinaryActiveOptimizer(SPACE)
    optimizer.check()
    for designs, stops in (
        (at("fine", BITS[:6]) + at("coarse", BITS), False),
        (at("fine", BITS[6:9]), True),
    ):
        optimizer.tell(designs, [x["x"].sum() + 99 * stops for x in designs])
        result = optimizer.get_result()
        result.n_calls = result.nfev
        assert StopOnNoProgress(3)(result) == stops


def test_each_level_has_its_own_shape_of_an_output(tmp_path):
    def spectrum(x):
        return {"T": true(x["x"]) + np.linspace(0, 1, 7 if x["mesh"] == "fine" else 3)}

    goal = {"objective": lambda out: out["T"].mean(), "storage": tmp_path / "run.db"}
    result = minimize(spectrum, SPACE, n_calls=18, random_state=0, **goal | QUICK)
    assert (result.to_dataframe()["T_6"].notna() == result.at_target).all()
    optimizer = BinaryActiveOptimizer(**goal).set_params(objective=lambda out: out["T"].min())
    assert optimizer.yi == pytest.approx(result.func_vals - 0.5)
    assert optimizer.predict(at("coarse", BITS[:2]), output="T").shape == (2, 3)
    with pytest.raises(ValueError, match="has the shape"):
        optimizer.tell(at("fine", BITS)[0], {"T": np.zeros(3)})
    for command in "export", "show":
        assert CliRunner().invoke(main, [command, str(goal["storage"])]).exit_code == 0


def test_a_small_space_ends_when_the_dearest_level_is_known():
    result = minimize(lambda x: x["x"] @ [1, 2, 4], {"x": 3, "mesh": MESH}, random_state=0)
    assert (result.at_target.sum(), result.message) == (8, "Evaluated every design.")


def test_a_study_keeps_its_related_ones_and_only_reads_them(tmp_path):
    old, path = tmp_path / "old.db", tmp_path / "new.db"
    study_of(true, storage=old)
    before = old.read_bytes()
    unbroken = minimize(simulate, SPACE, n_calls=18, related=[old], random_state=0, **QUICK)
    first = BinaryActiveOptimizer(SPACE, related=[old], storage=path, random_state=0, **QUICK)
    for _ in range(16):
        first.tell(x := first.ask(), simulate(x))
    assert old.read_bytes() == before
    old.unlink()
    resumed = BinaryActiveOptimizer(storage=path)
    assert (resumed.rows_of(resumed.ask()) == unbroken.rows[16]).all()
    assert [each.name for each in resumed.agreement()] == ["coarse", "old.db"]
    resumed.set_params(related=[])
    assert BinaryActiveOptimizer(storage=path).study_.related == []


def test_a_file_of_format_1_is_read_and_left_as_it_is(tmp_path):
    path = Path(shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path))
    before, old = path.read_bytes(), BinaryActiveOptimizer(storage=path).get_result()
    [source] = BinaryActiveOptimizer(old.space, related=[path]).agreement()
    assert source.n_results == np.isfinite(old.func_vals).sum()
    assert path.read_bytes() == before


def test_a_related_study_is_matched_by_name_and_may_be_wider():
    wide = {"a": Real(0, 2), "b": Categorical(["p", "q", "r"])}
    X = [{"a": a, "b": b} for a in (0.2, 0.7, 1.5) for b in "pqr"]
    related = study_of(lambda x: x["a"] + (x["b"] == "p"), X, wide, direction="maximize")
    space = {"b": Categorical(["q", "p"]), "a": Real(0, 1)}
    optimizer = BinaryActiveOptimizer(space, related=[related])
    assert optimizer.agreement()[0].n_results == 4
    assert optimizer.ask() == {"b": "p", "a": pytest.approx(0.7)}  # its best that is allowed here


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"related": [study_of(true)], "space": Binary((4, 4))}, "same entries and shapes"),
        ({"related": [study_of(lambda x: 1.0)]}, "nothing to learn"),
        ({"related": [BITS]}, "results or the paths"),
        ({"related": ["missing.db"]}, "missing.db"),
        ({"related": ["own.db"], "storage": "own.db"}, "this study itself"),
        ({"space": SPACE, "acquisition": "mean"}, 'Use acquisition="auto"'),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(parameters, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        minimize(pytest.fail, **{"space": N} | parameters)
    assert not list(tmp_path.iterdir())


def test_the_commands_take_related_studies_and_count_cost(tmp_path, monkeypatch):
    def binopt(line):
        return CliRunner().invoke(main, line.split())

    monkeypatch.chdir(tmp_path)
    study_of(true, storage="old.db")
    Path("space.toml").write_text(
        '[[blocks]]\nname = "x"\ntype = "binary"\nshape = 16\n'
        '[[blocks]]\nname = "mesh"\ntype = "fidelity"\ncosts = {coarse = 1, fine = 20}\n'
    )
    assert "same entries" in binopt("init new.db --bits 8 --related old.db").output
    assert binopt("init new.db --space space.toml --related old.db").exit_code == 0
    designs = [*at("coarse", BITS[:3]), *at("fine", BITS[:2])]
    BinaryActiveOptimizer(storage="new.db").tell(designs, list(map(simulate, designs)))
    shown = binopt("show new.db").output
    assert "43 for 5 results, 3 at coarse, 2 at fine" in shown
    assert "old.db, 60 results" in shown
    assert f"{min(map(true, BITS[:2])):.10g} in trial" in shown
