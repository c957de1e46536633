"""Any sampler with dimod's interface, such as a quantum annealer, as a solver."""

from importlib.util import find_spec
from inspect import signature
from typing import Any, Self

import numpy as np

from binopt.solvers._base import Search, Solver
from binopt.solvers._models import Predictor, Quadratic
from binopt.solvers._qubo import Qubo
from binopt.space import Categorical, Rows, Space

_N_READS = 32


class DimodSolver(Solver):
    """Hand the model's QUBO to a dimod sampler.

    It needs a model with ``to_qubo``, and the package dimod. The sampler gets the QUBO without its
    offset and divided by its largest term, with penalties on the codes that no category has.
    Bits that a symmetry ties are one variable.
    On sites of two choices, exact counts and sums have penalties too. A sample that breaks any
    constraint is repaired or dropped.

    Parameters
    ----------
    sampler : dimod.Sampler
        Clones of the solver share it, since a connection to hardware cannot be copied.
    polish : bool, default=True
        Whether to search the neighbours of the best samples too. That finds the best new rows
        when the sampler returns only excluded ones.
    **sample_params
        Passed on to ``sampler.sample``. Where the sampler takes them, ``num_reads`` is 32 and
        ``seed`` is drawn from the `random_state` of `solve`, unless given here. If all reads of
        a seeded call are equal, they are made again one by one, each with a seed of its own.

    Examples
    --------
    >>> from dwave.samplers import SimulatedAnnealingSampler
    >>> from binopt.surrogates import FactorizationMachineRegressor
    >>> model = FactorizationMachineRegressor(random_state=0)
    >>> model = model.fit([[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [0, -2, 1, 3] * 5)
    >>> DimodSolver(SimulatedAnnealingSampler(), num_reads=10).solve(model, 2)[0]
    array([[0., 1.]])
    """

    def __init__(self, sampler: Any, *, polish: bool = True, **sample_params: Any) -> None:
        self.sampler = sampler
        self.polish = polish
        self.sample_params = sample_params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, those for the sampler among them."""
        return super().get_params(deep=False) | self.sample_params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Any name but `sampler` and `polish` is for the sampler."""
        own = {name: params.pop(name) for name in ("sampler", "polish") if name in params}
        self.sample_params = self.sample_params | params
        return super().set_params(**own)

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())

    def check(self, model: Predictor, space: Space) -> None:
        """Refuse a model without ``to_qubo``, a space with numbers, and a bad sampler or option."""
        if find_spec("dimod") is None:
            raise ValueError(
                "DimodSolver needs the package dimod: run `pip install dimod`, or use "
                "AnnealingSolver, which needs nothing."
            )
        if isinstance(self.sampler, type) or not hasattr(self.sampler, "sample"):
            raise ValueError(
                "sampler must be an instance of a dimod sampler, such as "
                f"dwave.samplers.SimulatedAnnealingSampler(), not {self.sampler!r}."
            )
        try:
            signature(self.sampler.sample).bind(None, **self.sample_params)
        except TypeError as error:
            raise ValueError(f"{type(self.sampler).__name__}.sample: {error}.") from None
        if not isinstance(model, Quadratic):
            raise ValueError(
                "DimodSolver needs a model with to_qubo(), such as FactorizationMachineRegressor. "
                "AnnealingSolver and LocalSearchSolver take any model."
            )
        if not space.is_bit.all():
            raise ValueError(
                "DimodSolver samples bits, so it cannot search an Integer or a Real. Use a "
                "Categorical of their values, or AnnealingSolver, which takes any space."
            )

    def search(self, search: Search) -> None:
        """Sample the QUBO once."""
        qubo, space = Qubo(search), search.space
        if not (qubo.linear.any() or qubo.coupling.any()):
            search.score(search.population(search.n))  # samplers warn of an empty problem
            return
        defaults = {"num_reads": _N_READS, "seed": int(search.rng.integers(2**31 - 1))}
        known = {
            *getattr(self.sampler, "parameters", ()),
            *signature(self.sampler.sample).parameters,
        }
        params = {name: value for name, value in defaults.items() if name in known}
        params |= self.sample_params
        bqm, variables = _as_bqm(qubo, space)
        reads = self._sample(bqm, params)
        seed, n_reads = params.get("seed"), params.get("num_reads") or 1
        if seed is not None and n_reads > 1 and (reads == reads[0]).all():
            # Some samplers, such as OpenJij's SQASampler, use the same seed for every read.
            seeds = np.random.default_rng(seed).integers(2**31 - 1, size=n_reads - 1).tolist()
            others = [self._sample(bqm, params | {"num_reads": 1, "seed": s}) for s in seeds]
            reads = np.vstack([reads[:1], *others])
        rows = space.repair(reads[:, variables], search.rng)
        if not len(rows):
            rows = search.population(1)
        search.score(rows)
        if self.polish and space.is_free_sites:
            qubo.score_around(search.rows)
        elif self.polish:
            search.polish(np.vstack([search.starts, rows]))

    def _sample(self, bqm: Any, params: dict[str, Any]) -> Rows:
        """Call the sampler, and return its reads with the variables in order."""
        samples = self.sampler.sample(bqm, **params)
        if not len(samples):
            raise RuntimeError(f"{type(self.sampler).__name__} returned no samples.")
        return samples.record.sample[:, [samples.variables.index(v) for v in bqm.variables]]


def _as_bqm(qubo: Qubo, space: Space) -> tuple[Any, list[int]]:
    """Return the QUBO with its penalties, and the variable for each column of a row."""
    import dimod

    bqm = dimod.BinaryQuadraticModel(qubo.linear, np.triu(qubo.coupling), 0.0, dimod.BINARY)
    sources = space.moves.source_columns.tolist()
    gains = np.abs(qubo.linear) + np.abs(qubo.coupling).sum(axis=1)
    gains = np.bincount(sources, gains, minlength=len(gains))
    for block, columns in zip(space.blocks, space.slices, strict=True):
        assert isinstance(block, Categorical)
        # A code is above the last one in use if it has a 1 where that has a 0, and shares its 1s
        # further up. Each such product of bits costs more than setting a site's bits can gain.
        last = block.codes[-1]
        penalty = 1.1 * gains[columns].reshape(-1, len(last)).sum(axis=1).max()
        products: dict[Any, float] = {
            tuple((first + np.append(np.flatnonzero(last[:place]), place)).tolist()): penalty
            for first in range(columns.start, columns.stop, len(last))
            for place in np.flatnonzero(last == 0)
        }
        if products:
            bqm.update(dimod.make_quadratic(products, len(last) * penalty, dimod.BINARY))
    if (sums := space.sums) and sums.table.shape[1] == 2:
        for rule in np.flatnonzero(sums.low == sums.high):
            unset, slopes = sums.table[:, 0, rule], np.diff(sums.table[:, :, rule])[:, 0]
            if slopes.any():
                strength = 1.1 * gains.max() / np.abs(slopes[slopes != 0]).mean() ** 2
                terms = list(enumerate(slopes))
                bqm.add_linear_equality_constraint(terms, strength, unset.sum() - sums.low[rule])
    for column, source in enumerate(sources):
        if column != source:  # a symmetry makes them one variable
            bqm.contract_variables(source, column)
    variables = [bqm.variables.index(source) for source in sources]
    # Auxiliary variables are named by text, and some samplers need labels of one type.
    return bqm.relabel_variables_as_integers()[0], variables
