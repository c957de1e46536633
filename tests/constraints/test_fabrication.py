"""The fabrication rules together, against definitions that share no code with them."""

import tomllib
from functools import partial

import dimod
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler
from klayout import db
from scipy import ndimage

from binopt import BinaryActiveOptimizer, minimize, solvers
from binopt.constraints import Connected, Count, Linear, MinDiagonal, MinFeature, Mirror, Rotation
from binopt.fabrication import write_gds
from binopt.space import Binary, Categorical, Integer, Real, Space
from binopt.surrogates import CNNRegressor


def is_opened(mask, size, periodic):
    mask = np.pad(mask, [(size, size) if wrap else (0, 0) for wrap in periodic], mode="wrap")
    inner = tuple(slice(size, -size) if wrap else slice(None) for wrap in periodic)
    return (ndimage.binary_opening(mask, np.ones((size,) * mask.ndim)) == mask)[inner].all()


def n_pieces(mask, periodic):
    labels, _ = ndimage.label(mask)
    for axis in np.flatnonzero(periodic):
        for index in np.ndindex(labels.take(0, axis).shape):
            first, last = labels.take(0, axis)[index], labels.take(-1, axis)[index]
            if first and last:
                labels[labels == last] = first
    return len(set(labels.flat) - {0})


def keeps(x, rule):
    periodic = np.broadcast_to(getattr(rule, "periodic", False), x.ndim)
    match rule:
        case Mirror():
            return (x == np.flip(x, rule.axis)).all()
        case Rotation():
            turned = x[::-1] if x.ndim == 1 else np.rot90(x, 4 // rule.order, rule.axes)
            return (x == turned).all()
        case MinFeature():
            values = set(x.flat) if rule.value is None else [rule.value]
            return all(is_opened(x == value, rule.size, periodic) for value in values)
        case Connected():
            return n_pieces(x == rule.value, periodic) == 1
    total = (x == rule.value).sum() if isinstance(rule, Count) else (x * rule.coefficients).sum()
    return rule.bounds[0] <= total <= rule.bounds[1]


def are_allowed(space, rows, rules):
    return np.array([all(keeps(x, r) for r in rules) for x in space.inverse_transform(rows)])


def exactly(value, n):
    return Count(value, low=n, high=n)


THREE = partial(Categorical, ["air", "Si", "Ag"])
SIX_PORTS = [Mirror(1), MinFeature(2), Connected(1)]
SMALL = [
    (Binary(10), [MinFeature(3, periodic=True), Mirror(0)]),
    (Binary(9), [Connected(0, periodic=True), Rotation(2)]),
    (Binary((3, 3)), [MinFeature(2, 1, periodic=[False, True])]),
    (Binary((3, 3)), [Connected(1, periodic=[True, False]), Connected(0)]),
    (Binary((3, 3)), [Mirror(0), Mirror(1), Count(1, low=3, high=6)]),
    (Binary((2, 2, 2)), [Rotation(4, axes=(1, 2)), Connected()]),
    (THREE(shape=6), [Mirror(-1), exactly("Ag", 2), MinFeature(2, "Si")]),
    (Integer(1, 3, shape=5), [Mirror(0), Linear([1, 2, 3, 4, 5], low=25, high=33)]),
]
LARGE = [
    (Binary((16, 16)), SIX_PORTS),
    (Binary((16, 16)), [*SIX_PORTS, exactly(1, 100)]),
    (Binary((25, 25)), [Rotation(4), Mirror(0), MinFeature(3), Connected(0)]),
    (Binary((16, 16)), [Rotation(2), Connected(1), Count(1, high=40)]),
    (Binary((12, 20)), [MinFeature(3, 1), MinFeature(2, 0), Connected(0), Connected(1)]),
    (Binary((12, 12)), [MinFeature(2), Linear(np.indices((12, 12))[1], low=300, high=310)]),
    (Binary((24, 24)), [MinFeature(4, periodic=True), Connected(periodic=True)]),
    (Binary(64), [MinFeature(4, periodic=True), exactly(1, 31)]),
    (Binary((6, 6, 6)), [Mirror(2), MinFeature(2), Connected()]),
    (THREE(shape=(10, 10)), [Rotation(2), MinFeature(2), Connected("Ag")]),
    (THREE(shape=(10, 10)), [MinFeature(2), exactly("Ag", 30), exactly("Si", 30)]),
]


@pytest.mark.parametrize(("block", "rules"), SMALL, ids=repr)
def test_a_small_space_has_and_proposes_exactly_the_allowed_designs(block, rules):
    free, space = Space(block), Space(block, constraints=rules)
    rows = free.enumerate(0, free.size)
    allowed = are_allowed(free, rows, rules)
    symmetries = [rule for rule in rules if isinstance(rule, Mirror | Rotation)]
    assert space.size == are_allowed(free, rows, symmetries).sum()
    np.testing.assert_array_equal(space.feasible(rows), allowed)
    np.testing.assert_array_equal(np.vstack(list(space.chunks())), rows[allowed])
    rng = np.random.default_rng(0)
    assert len(space.sample_new(1000, set(), rng)) == allowed.sum()
    np.testing.assert_array_equal(space.repair(rows[allowed], rng), rows[allowed])


@pytest.mark.parametrize(("block", "rules"), LARGE, ids=repr)
def test_draws_and_moves_keep_the_rules_by_construction(block, rules):
    space, rng = Space(block, constraints=rules), np.random.default_rng(0)
    rows = space.moves.draw(20, rng)  # which does not draw again after a failure
    assert len(set(space.keys(rows))) >= 17
    moved = space.mutate(rows, rng)
    assert (moved != rows).any(axis=1).mean() > 0.5
    mixed = space.mix(rows, rows[::-1], rng.random((len(rows), space.n_sites)) < 0.5, rng)
    assert are_allowed(space, np.vstack([rows, moved, mixed]), rules).all()


def test_a_move_is_as_large_as_a_feature_and_no_larger():
    space = Space(Binary((20, 20)), constraints=[MinFeature(3)])
    moved = space.neighbors(np.zeros(400), np.random.default_rng(0)).sum(axis=1)
    assert (len(moved), moved.min(), np.median(moved)) == (400, 9, 9)
    assert Space(space, constraints=[Rotation(4)]).n_neighbors == 100


def test_moves_of_a_small_piece_in_a_large_block_are_not_all_undone():
    space, rows = Space(400, constraints=[Connected()]), np.zeros((100, 400))
    rows[:, 200:210] = 1
    assert (space.mutate(rows, np.random.default_rng(0)) != rows).any(axis=1).mean() > 0.3


@pytest.mark.parametrize("size", [2, 4])
def test_first_designs_are_varied(size):
    rules = [Mirror(1), MinFeature(size), Connected()]
    optimizer = BinaryActiveOptimizer(Binary((24, 24)), constraints=rules, random_state=0)
    designs = np.array(optimizer.ask(24))
    shares = designs.mean(axis=(1, 2))
    assert shares.std() > 0.1
    assert np.mean((shares > 0.1) & (shares < 0.9)) > 0.7
    assert np.mean(designs[:12] != designs[12:]) > 0.35


@pytest.mark.parametrize(
    ("block", "conflict", "harmless"),
    [
        (Binary(8), [Mirror(0), exactly(1, 3)], [Connected()]),
        (Binary((5, 5)), [Rotation(4), exactly(1, 6)], [Count(0, low=1)]),
        (Binary((8, 8)), [MinFeature(3), Count(1, low=1, high=8)], [Mirror(0)]),
        (Binary((8, 8)), [MinFeature(2), exactly(1, 5)], [Connected()]),
        (Binary((4, 4)), [Connected(), Count(1, high=0)], [Mirror(1)]),
        (Binary(9), [Mirror(0), Connected(0), Connected(1)], [Count(1, high=8)]),
    ],
    ids=repr,
)
def test_a_contradiction_names_just_its_rules(block, conflict, harmless):
    with pytest.raises(ValueError, match="No design") as error:
        Space(block, constraints=harmless + conflict)
    assert [rule for rule in harmless + conflict if repr(rule) in str(error.value)] == conflict


@pytest.mark.parametrize(
    ("blocks", "make", "message"),
    [
        (8, lambda: Mirror(1), r"Mirror\(1\) does not fit Binary\(8\)"),
        (8, lambda: Mirror("x"), "integer"),
        (Binary((2, 3)), lambda: Rotation(4), "equal length"),
        (8, lambda: Rotation(4), "does not fit"),
        (8, lambda: Rotation(3), "half turn"),
        (Real(0, 1), lambda: Mirror(0), "does not fit"),
        ({"a": 4, "b": 4}, lambda: Mirror(0), "key="),
        ({"a": 4, "b": 4}, lambda: Connected(), "key="),
        (Binary((2, 9)), lambda: MinFeature(3), "every axis"),
        (8, lambda: MinFeature(2.5), "whole"),
        (8, lambda: MinFeature(2, [0, 1]), "single value"),
        (8, lambda: MinFeature(2, periodic="no"), "periodic"),
        (8, lambda: Connected(periodic=[True, False]), "each axis"),
        (THREE(shape=4), lambda: Connected(), "no category"),
        (Real(0, 1, shape=4), lambda: MinFeature(2), "Binary or Categorical"),
        (8, lambda: MinDiagonal(2), "two axes"),
        (Binary((100, 100)), lambda: MinFeature(40), "too large"),
    ],
)
def test_a_rule_that_does_not_fit_is_refused(blocks, make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Space(blocks, constraints=[make()])


def test_rules_act_on_their_own_blocks_of_a_mixed_space():
    blocks = {"nm": Real(0, 9, shape=6), "stack": THREE(shape=6), "mask": Binary((6, 6))}
    rules = [MinFeature(2, key="mask"), Count(1, low=10, high=14, key="mask")]
    others = [Mirror(0, key=["nm", "stack"]), Linear(1, low=20, high=20, key="nm")]
    space, rng = Space(blocks, constraints=rules + others), np.random.default_rng(0)
    rows = space.sample(20, rng)
    for x in space.inverse_transform(np.vstack([rows, space.mutate(rows, rng, 3)])):
        assert all(keeps(x["mask"], rule) for rule in rules)
        assert all(keeps(x[key], Mirror(0)) for key in ("nm", "stack"))
        assert x["nm"].sum() == pytest.approx(20)


@pytest.mark.parametrize("extra", [[], [exactly(1, 46)]], ids=repr)
def test_fixed_sites_are_kept_with_their_images(extra):
    rules, rng = SIX_PORTS + extra, np.random.default_rng(0)
    space = Space(Binary((8, 8)), constraints=rules).fixing({"x0_7": 1, "x7_1": 1, "x4_4": 0})
    rows = space.sample(20, rng)
    rows = np.vstack([rows, space.mutate(rows, rng, 3)])
    assert (len(rows), space.size) == (40, 2**29)
    assert (rows[:, [7, 57, 36]] == [1, 1, 0]).all()
    assert are_allowed(space, rows, rules).all()
    with pytest.raises(ValueError, match=r"fixed: No design .* keep Mirror\(1\)\."):
        space.fixing({"x0_0": 0})


def test_the_rules_are_read_from_toml():
    text = """
        blocks = {type = "binary", shape = [8, 8]}
        constraints = [
            {type = "mirror", axis = 1},
            {type = "rotation", order = 2, axes = [1, 0]},
            {type = "min_feature", size = 2, value = 0, periodic = [true, false]},
            {type = "connected"},
        ]
    """
    rules = [Mirror(1), Rotation(2, axes=(1, 0)), MinFeature(2, 0, (True, False)), Connected()]
    assert Space.from_description(tomllib.loads(text)) == Space(Binary((8, 8)), constraints=rules)


class Quadratic:
    def __init__(self, n):
        self.matrix = np.triu(np.random.default_rng(0).normal(size=(n, n)))

    def predict(self, rows):
        return np.einsum("ij,ij->i", rows @ self.matrix, rows)

    def predict_gradient(self, rows):
        return rows @ (self.matrix + self.matrix.T)

    def to_qubo(self):
        return self.matrix, 0.0


@pytest.mark.parametrize(
    "solver",
    [
        solvers.AnnealingSolver(n_iterations=40),
        solvers.BeeColonySolver(n_iterations=20),
        solvers.ClimbingSolver(n_iterations=4),
        solvers.DimodSolver(SimulatedAnnealingSampler(), num_sweeps=50),
        solvers.DPSOSolver(n_iterations=20),
        solvers.GeneticSolver(n_iterations=20),
        solvers.IBOSolver(population_size=32),
        solvers.IBOSolver(rounding="paper"),
        solvers.LocalSearchSolver(n_iterations=40),
    ],
    ids=lambda solver: type(solver).__name__,
)
def test_every_solver_ends_among_the_best_allowed_designs(solver):
    space, model = Space(Binary((5, 6)), constraints=SIX_PORTS), Quadratic(30)
    ranked, values = solvers.ExhaustiveSolver().solve(model, space, 6)
    found = [solver.solve(model, space, 3, random_state=seed) for seed in range(3)]
    assert are_allowed(space, np.vstack([ranked, *(rows for rows, _ in found)]), SIX_PORTS).all()
    assert np.median([best[0] for _, best in found]) <= values[-1]


@pytest.mark.parametrize(
    ("block", "rules"),
    [(Binary((3, 3)), [Rotation(4), exactly(1, 5)]), (THREE(shape=5), [Mirror(0)])],
)
def test_a_sampler_is_given_only_the_free_bits(block, rules):
    class Best:
        def sample(self, bqm):
            self.n_variables = bqm.num_variables
            return dimod.ExactSolver().sample(bqm).truncate(1)

    space, model = Space(block, constraints=rules), Quadratic(block.n_columns)
    rows, _ = solvers.DimodSolver(sampler := Best(), polish=False).solve(model, space)
    np.testing.assert_array_equal(rows, solvers.ExhaustiveSolver().solve(model, space)[0])
    assert sampler.n_variables < block.n_columns


def test_a_symmetric_space_is_exhausted_and_an_asymmetric_design_cannot_win(tmp_path):
    path = tmp_path / "study.db"
    optimizer = BinaryActiveOptimizer(6, constraints=[Mirror(0)], storage=path)
    optimizer.tell([1, 0, 0, 0, 0, 0], -100.0)
    reopened = BinaryActiveOptimizer(storage=path)
    designs = reopened.ask(8)
    assert len({tuple(x) for x in designs if keeps(x, Mirror(0))}) == 8
    reopened.tell(designs, np.sum(designs, axis=1))
    result = minimize(pytest.fail, 6, constraints=[Mirror(0)], n_calls=20, storage=path)
    assert (result.fun, len(result.x_iters)) == (0, 9)


@pytest.mark.parametrize("surrogate", ["gp", CNNRegressor(max_epochs=2), "fm"], ids=str)
def test_each_surrogate_proposes_allowed_designs_in_batches(surrogate):
    optimizer = BinaryActiveOptimizer(
        Binary((8, 8)),
        constraints=SIX_PORTS,
        surrogate=surrogate,
        n_initial_points=6,
        random_state=0,
    )
    designs = optimizer.ask(6)
    optimizer.tell(designs, [x[:4].sum() - x[4:].sum() + 0.1 * x.sum() for x in designs])
    designs += optimizer.ask(3)
    assert len({x.tobytes() for x in designs}) == 9
    assert all(keeps(x, rule) for x in designs for rule in SIX_PORTS)


def n_violations(mask, size, metric, path):
    """Write the mask with sites of 100 nm; let klayout check its area, widths and spaces."""
    write_gds(mask, path, pitch_nm=100)
    layout = db.Layout()
    layout.read(str(path))
    region = db.Region(layout.top_cell().begin_shapes_rec(layout.layer(1, 0))).merged()
    assert (layout.dbu, region.area()) == (pytest.approx(0.001), mask.sum() * 100**2)
    checks = region.width_check, region.space_check
    return sum(check(size * 100, False, metric).count() for check in checks)


@pytest.mark.parametrize(("side", "size"), [(16, 2), (24, 3), (28, 4)])
def test_a_mask_passes_klayouts_width_and_space_checks(side, size, tmp_path):
    loose = Space(Binary((side, side)), constraints=[Mirror(1), MinFeature(size), Connected()])
    strict, rng = Space(loose, constraints=[MinDiagonal(size)]), np.random.default_rng(0)
    rows, count = strict.sample(12, rng), partial(n_violations, path=tmp_path / "mask.gds")
    moved = loose.mutate(rows, rng)
    rows = np.vstack([rows, strict.mutate(rows, rng), moved, loose.sample(6, rng)])
    masks = loose.inverse_transform(rows)
    assert not any(count(mask, size, db.Region.Projection) for mask in masks)
    passes = [count(mask, size, db.Region.Euclidian) == 0 for mask in masks]
    assert passes == strict.feasible(rows).tolist()
    assert all(passes[:24])
    assert not all(passes)


def opening(x):
    return ndimage.binary_opening(x, np.ones((2, 2))).astype(int)


@pytest.mark.parametrize("repair", [opening, partial(ndimage.median_filter, size=3)])
def test_the_users_repair_combines_with_the_rules(repair):
    rules = [Mirror(0), Count(1, low=24, high=40)]
    space = Space(Binary((8, 8)), constraints=rules, repair=repair)
    rng = np.random.default_rng(0)
    rows = space.sample(10, rng)
    rows = np.vstack([rows, space.mutate(rows, rng, 4)])
    assert len(set(space.keys(rows))) > 10
    assert are_allowed(space, rows, rules).all()
    assert all((repair(x) == x).all() for x in space.inverse_transform(rows))


def test_a_move_grows_until_the_users_repair_keeps_it():
    def repair(x):
        return ndimage.binary_opening(x, np.ones((3, 3))).astype(int)

    space = Space(Binary((12, 12)), repair=repair)
    sizes = space.mutate(np.zeros((50, 144)), np.random.default_rng(0)).sum(axis=1)
    assert np.median(sizes) == 9


def test_a_repair_of_reals_may_round():
    space = Space(Real(0, 1, shape=3), repair=lambda x: x / x.sum())
    rows = space.moves.draw(50, np.random.default_rng(0))
    assert len(rows) == space.feasible(rows).sum() == 50
    told = space.transform([[0.333] * 3, [0.3] * 3])
    assert space.broken_rules(told) == [None, "repair=<lambda>"]


@pytest.mark.parametrize(
    ("repair", "message"),
    [
        (lambda x: 1 - x, "keeps changing"),
        (ndimage.binary_dilation, "keeps changing"),
        (lambda x: None, "must return a design"),
    ],
)
def test_a_repair_that_allows_nothing_is_refused(repair, message):
    with pytest.raises(ValueError, match=message):
        Space(Binary((8, 8)), repair=repair)
