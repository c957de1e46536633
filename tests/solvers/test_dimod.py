import sys
import threading

import dimod
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler, SteepestDescentSolver
from sklearn.base import clone

from binopt.solvers import DimodSolver
from binopt.space import Categorical, Space


class Connection:
    """Stands for hardware: it cannot be copied, takes no seed, and orders variables its own way."""

    def __init__(self):
        self.lock = threading.Lock()
        self.parameters = {"num_reads": [], "annealing_time": []}

    def sample(self, bqm, **params):
        self.params = params
        best = dimod.ExactSolver().sample(bqm).first
        backwards = dict(reversed(best.sample.items()))
        return dimod.SampleSet.from_samples(backwards, "BINARY", best.energy, sort_labels=False)


def test_a_clone_shares_the_sampler_and_passes_the_arguments_on(quadratic):
    connection = Connection()
    solver = DimodSolver(connection, annealing_time=20)
    copy = clone(solver).set_params(num_reads=5, polish=False)
    copy.solve(quadratic(4), 4)
    assert connection.params == {"annealing_time": 20, "num_reads": 5}
    assert solver.get_params() == {"sampler": connection, "polish": True, "annealing_time": 20}
    assert "annealing_time=20" in repr(copy)


@pytest.mark.parametrize("n_categories", [2, 3, 5, 6, 7, 11])
def test_the_sampler_is_given_the_right_problem(quadratic, brute_force, n_categories):
    space = Space(Categorical(range(n_categories), shape=2))
    # Every term is negative, so the unused code of all ones would win but for its penalty.
    model = quadratic(-np.abs(quadratic(space.n_columns).matrix))
    rows, _ = DimodSolver(Connection(), polish=False).solve(model, space, random_state=0)
    np.testing.assert_array_equal(rows[0], brute_force(model, space).rows[0])


def test_polishing_gets_past_an_excluded_answer(quadratic, brute_force):
    ranked = brute_force(model := quadratic(10), Space(10))
    rows, _ = DimodSolver(Connection()).solve(model, 10, 2, exclude=ranked.rows[:20])
    np.testing.assert_array_equal(rows, ranked.rows[20:22])


@pytest.mark.parametrize(
    "sampler", [SimulatedAnnealingSampler(), SteepestDescentSolver(), dimod.RandomSampler()]
)
def test_the_sampler_is_seeded(quadratic, sampler):
    solver = DimodSolver(sampler, polish=False, num_reads=1)
    first, again = (solver.solve(quadratic(100), 100, random_state=1)[0] for _ in range(2))
    np.testing.assert_array_equal(first, again)


class OneSeed:
    """Behaves as OpenJij's SQASampler: it sorts the labels, and every read uses the same seed."""

    def sample(self, bqm, num_reads=1, seed=None):
        labels = sorted(bqm.variables)
        read = np.random.default_rng(seed).integers(2, size=len(labels))
        return dimod.SampleSet.from_samples_bqm((np.tile(read, (num_reads, 1)), labels), bqm)


@pytest.mark.parametrize("n_categories", [2, 3, 7, 15])
@pytest.mark.parametrize("params", [{}, {"seed": 5}])
def test_a_sampler_that_reuses_its_seed_gives_distinct_reads(quadratic, n_categories, params):
    space = Space(Categorical(range(n_categories), shape=30))
    model = quadratic(space.n_columns)
    solver = DimodSolver(OneSeed(), polish=False, **params)
    first, again = (solver.solve(model, space, 32, random_state=0)[0] for _ in range(2))
    assert model.batches == [32, 32]  # no random rows had to fill up the answer
    np.testing.assert_array_equal(first, again)


def test_an_option_that_the_sampler_lacks_is_refused_before_the_first_search(quadratic):
    with pytest.raises(ValueError, match=r"OneSeed\.sample.*num_sweep"):
        DimodSolver(OneSeed(), num_sweep=3).check(quadratic(3), Space(3))


def test_no_samples_is_an_error(quadratic):
    with pytest.raises(RuntimeError, match="NullSampler returned no samples"):
        DimodSolver(dimod.NullSampler()).solve(quadratic(3), 3)


@pytest.mark.parametrize("sampler", [SimulatedAnnealingSampler, "annealing", None])
def test_what_is_no_sampler_is_refused(quadratic, sampler):
    with pytest.raises(ValueError, match="instance of a dimod sampler"):
        DimodSolver(sampler).check(quadratic(3), Space(3))


def test_without_dimod_the_message_says_what_to_install(quadratic, monkeypatch):
    monkeypatch.setitem(sys.modules, "dimod", None)
    with pytest.raises(ValueError, match="pip install dimod"):
        DimodSolver(Connection()).check(quadratic(3), Space(3))
