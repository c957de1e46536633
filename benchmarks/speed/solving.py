"""Cells of the compiled solvers alone, on a dense QUBO."""

from functools import partial

import dimod
from dwave.samplers import SimulatedAnnealingSampler
from speed.cells import BITS, Job, Row
from speed.inputs import SEED
from speed.peers import ANNEALING
from time_to_solution import Quadratic

from binopt.solvers import AnnealingSolver, ExhaustiveSolver


def solve(watch, size, solver, bits=None):
    bits = bits or size.bits
    watch.repeat(solver.solve, Quadratic("glass", bits, SEED), bits, random_state=SEED)


def sample(watch, size, sampler, **options):
    watch.repeat(sampler.sample, Quadratic("glass", size.bits, SEED).bqm, **options)


DWAVE = partial(sample, sampler=SimulatedAnnealingSampler(), **ANNEALING)
SOLVERS = [
    Row(
        "`AnnealingSolver`, 16 chains of 256 sweeps",
        Job("binopt anneal", partial(solve, solver=AnnealingSolver(n_iterations=256))),
        [Job("dwave-samplers, anneal", DWAVE)],
        BITS,
    ),
    Row(
        "`ExhaustiveSolver`",
        Job("binopt enumerate", partial(solve, solver=ExhaustiveSolver())),
        [Job("dimod, enumerate", partial(sample, sampler=dimod.ExactSolver()))],
        BITS[:1],
    ),
]
ENUMERATION = Row(
    "`ExhaustiveSolver` on a QUBO of 32 bits",
    Job("binopt enumerate 32 bits", partial(solve, solver=ExhaustiveSolver(), bits=32)),
)
