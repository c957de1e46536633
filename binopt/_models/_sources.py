"""The models of a study that also learns from cheaper levels, or from related studies.

Each source has an ordinary model of its own results. So however many those are, they take no
room from the results at the dearest level, and a source that is of no use changes nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from binopt import surrogates
from binopt._models._cokriging import CoKriging, SumFit, Summand
from binopt._models._data import Data, Quantity, quantity_key
from binopt._models._likeness import LEAST_RESULTS, find_likeness
from binopt._models._models import FAILURES, Fits, Models, in_user_units
from binopt._models._regressor import Fit, RegressorModel
from binopt._study import FidelityLevels, related_rows
from binopt.space import Rows, Space, Values

LENDING_RATIO = 2  # a related study lends its kernel while it has this many times the results
MAX_CONDITIONED = 128  # of a level's latest designs, at which its sources count as certain
MAX_COMPARED = 256  # results, for a correlation


class Agreement(NamedTuple):
    """How well a cheaper level or a related study agrees with the target."""

    name: str
    n_results: int
    correlation: float  # Spearman's, of its model with the target's results; NaN without three
    is_used: bool  # whether the target's model leans on it


class Related:
    """A related study in the code of this one."""

    def __init__(self, record: dict[str, Any], name: str, space: Space) -> None:
        rows, self._kept = related_rows(record, space)
        levels = FidelityLevels(space)
        self.name, self.rows, self._record = name, levels.moved(rows, levels.target), record

    def losses(self, data: Data) -> dict[str, Values]:
        """Return, by key, its counterpart to each quantity of `data` that has one.

        That is its output of the same name, or else its objective in the same place.
        """
        columns, own = self._record["columns"], dict(self._record["objectives"])
        found = {quantity_key(name, sign): (name, sign) for name in columns for sign in (1, -1)}
        for name, quantity, other in zip(data.goal.names, data.objectives, own, strict=False):
            if name in own or name not in columns:
                other = name if name in own else other
                found[quantity.key] = other, own[other]
        wanted = [each.key for each in data.objectives + data.limits if each.key in found]
        return {
            key: found[key][1] * np.array(columns[found[key][0]], dtype=float)[self._kept]
            for key in (wanted if self._kept else ())
        }


@dataclass(frozen=True)
class AnyLevelFit(Fit):
    """Predicts each row at the level that it holds."""

    choose: Callable[[Rows, Callable[[int, Rows], Any]], Any]
    by_level: dict[int, SumFit]

    def predict(self, rows: Rows) -> Values:
        return self.choose(rows, lambda level, own: self.by_level[level].predict(own))

    def predict_with_std(self, rows: Rows) -> tuple[Values, Values]:
        return self.choose(rows, lambda level, own: self.by_level[level].predict_with_std(own))


@dataclass(frozen=True, kw_only=True)
class SourceFits(Fits):
    """Fits for rows at any level, and those of each source that has a value."""

    by_level: dict[int, dict[str, SumFit]]  # from the cheapest, and then by key
    by_study: dict[str, dict[str, SumFit]]

    def of(self, data: Data, fits: dict[str, Any]) -> Fits:
        """Return some fits by key in the form that strategies take."""
        objectives, limits = (
            [fits[q.key] for q in each] for each in (data.objectives, data.limits)
        )
        return Fits(objectives, limits, self.failures, fits, self.revision)


class SourceModels:
    """Does for a study with sources what `Models` does for one without."""

    def __init__(
        self,
        template: RegressorModel,
        models_failures: bool,
        space: Space,
        related: Sequence[dict[str, Any]],
    ) -> None:
        self._template, self._models_failures = template, models_failures
        self.levels, self.related = FidelityLevels(space), []
        for number, record in enumerate(related, start=1):
            is_shared = sum(other["name"] == record["name"] for other in related) > 1
            self.related.append(Related(record, record["name"] + f" ({number})" * is_shared, space))
        self._models: dict[str, Models] = {}
        self._stored: dict[str, Any] = {}
        self._latest: tuple[SourceFits, bool] | None = None

    def fitted(self, data: Data, *, keep: bool = False) -> SourceFits:
        """Return the fits to `data`. With `keep`, later fits warm-start from them."""
        latest = self._latest
        if latest is None or latest[0].revision != data.revision or keep > latest[1]:
            self._latest = latest = self._fit(data, keep), keep
        return latest[0]

    def predict_output(self, data: Data, name: str, rows: Rows, return_std: bool) -> Any:
        """Predict an output at the level that each row holds."""
        fits = self.fitted(data)
        for sign in () if any(map(callable, data.goal.objectives)) else (1, -1):
            if (key := quantity_key(name, sign)) in fits.by_key:
                return in_user_units(fits.by_key[key], sign, rows, return_std)

        def predict(level: int, rows: Rows) -> Any:
            models = self._models_of(f"level {level}")
            return models.predict_output(data.at_level(level), name, rows, return_std)

        return self._chooser(list(fits.by_level))(rows, predict)

    def agreement(self, data: Data, level: int, keep: bool = False) -> dict[int | str, Agreement]:
        """Return how each source agrees with the results at `level`, in the first objective."""
        levels, key, own = self.levels, data.objectives[0].key, data.at_level(level)
        sizes: dict[int | str, tuple[str, int]] = {
            each: (str(levels.names[each]), int((data.levels == each).sum()))
            for each in levels.by_cost[: levels.by_cost.index(level)]
        }
        sizes |= {each.name: (each.name, len(each.rows)) for each in self.related}
        compared = np.flatnonzero(~own.failed)[:: len(own.rows) // MAX_COMPARED + 1]
        if len(compared) < LEAST_RESULTS:
            return {source: Agreement(*size, np.nan, False) for source, size in sizes.items()}
        fits, found = self.fitted(data, keep=keep), {}
        used = {source for fit in fits.by_level[level].values() for source in fit.sources}
        by_source: dict[Any, dict[str, SumFit]] = {**fits.by_level, **fits.by_study}
        for source, size in sizes.items():
            fit, correlation = by_source.get(source, {}).get(key), np.nan
            if fit is not None:
                predicted = fit.combined.mean_std(own.rows[compared])[0]
                correlation = _rank_correlation(predicted, own.losses[compared, 0])
            found[source] = Agreement(*size, correlation, source in used)
        return found

    def cache(self) -> dict[str, Any] | None:
        """Return the JSON data that a new process needs to go on as this one would."""
        caches = {name: cache for name, each in self._models.items() if (cache := each.cache())}
        return {"sources": self._stored | caches} if caches else None

    def restore(self, cache: Any) -> None:
        """Go on from what `cache` returned. One that does not suit these models is ignored."""
        if isinstance(cache, dict) and isinstance(cache.get("sources"), dict):
            self._stored = cache["sources"]

    def _fit(self, data: Data, keep: bool) -> SourceFits:
        levels, target = self.levels, self.levels.target
        by_study: dict[str, dict[str, SumFit]] = {each.name: {} for each in self.related}
        for study in self.related:
            for key, losses in study.losses(data).items():
                table = Data.of_numbers(data.space, study.rows, losses, 0, 0)
                fit = self._models_of(f"study {study.name} {key}").fitted(table, keep=keep)
                by_study[study.name][key] = SumFit.of(fit.objective, study.name, target, levels)

        by_level: dict[int, dict[str, SumFit]] = {}
        with_values = [each for each in levels.by_cost if not data.at_level(each).failed.all()]
        for level in with_values or [target]:  # without any value, `fitted` raises
            own, sources = data.at_level(level), [*by_level.values(), *by_study.values()]
            fits = self._models_of(f"level {level}").fitted(own, keep=keep)
            by_level[level] = {}
            for quantity in own.objectives + own.limits:
                alone = SumFit.of(fits.by_key[quantity.key], level, level, levels)
                offered = [each[quantity.key] for each in sources if quantity.key in each]
                by_level[level][quantity.key] = self._combined(
                    alone, offered, quantity, own, data, keep
                )

        failures = fits.failures
        if len(levels.costs) > 1 and self._models_failures and data.failed.any():
            # One model for all levels, since a design that fails at one mostly fails at the others.
            failed = data.failed.astype(float)
            table = Data.of_numbers(
                data.space, data.rows, failed, data.revision, data.n_corrections
            )
            failures = self._models_of(FAILURES).fitted(table, keep=keep).objective
        choose = self._chooser(with_values)
        by_key: dict[str, Fit] = {}
        for key, top in by_level[with_values[-1]].items():
            each_level = {level: each[key] for level, each in by_level.items()}
            by_key[key] = AnyLevelFit(top.model, top.targets, choose, each_level)
        objectives, limits = ([by_key[q.key] for q in qs] for qs in (data.objectives, data.limits))
        return SourceFits(
            objectives,
            limits,
            failures,
            by_key,
            data.revision,
            by_level=by_level,
            by_study=by_study,
        )

    def _combined(
        self,
        alone: SumFit,
        sources: list[SumFit],
        quantity: Quantity,
        own: Data,
        data: Data,
        keep: bool,
    ) -> SumFit:
        """Return the fit of one level with the help of its sources, or else the fit `alone`."""
        used, level = ~(own.failed & self._models_failures), alone.combined.summands[0].level
        rows, values = own.rows[used], alone.targets.values[used]
        predictions = [each.combined.mean_std(rows)[0] for each in sources]
        likeness = find_likeness(data.space, rows, values, predictions, self._template.noisy)
        if likeness is None:
            return alone
        warp, weights = likeness
        targets = warp.apply(values)
        residuals = targets - sum(weight * predictions[index] for index, weight in weights.items())
        # A few residuals say little about which features matter, and a related study says much.
        leader = sources[next(iter(weights))].combined.summands[-1]
        is_larger = len(leader.posterior.targets) > LENDING_RATIO * len(rows)
        may_lend = is_larger and isinstance(leader.source, str)
        if may_lend and (cache := surrogates.lent_cache(leader.fit.model.regressor, len(rows))):
            (model := self._template.unfitted()).restore(cache)
            fit = model.fit(rows, residuals)
        else:
            table = Data.of_numbers(data.space, rows, residuals, data.revision, data.n_corrections)
            models = self._models_of(f"residual {level} {quantity.key}")
            fit = models.fitted(table, keep=keep).objective

        summands: dict[int | str, Summand] = {}
        for index, weight in weights.items():
            for each in sources[index].combined.summands:
                before = summands[each.source].weight if each.source in summands else 0
                # A related study gets no more results, so its errors are left to the residuals.
                is_level = isinstance(each.source, int)
                total = before + weight * each.weight
                summands[each.source] = replace(each, weight=total, is_uncertain=is_level)
        last = Summand(level, level, fit, fit.posterior(), is_residual=True)
        noise = float(last.posterior.noise * residuals.var())
        shared = self.levels, targets, noise, warp.apply, warp.invert
        # The residuals have taken up the sources' errors at this level's own designs.
        known = CoKriging(list(summands.values()), *shared).condition_on(rows[-MAX_CONDITIONED:])
        return SumFit(fit.model, alone.targets, CoKriging([*known.summands, last], *shared))

    def _models_of(self, name: str) -> Models:
        if name not in self._models:
            template = self._template.unfitted(noisy=name == FAILURES)
            self._models[name] = Models(template, self._models_failures, composes=True)
            self._models[name].restore(self._stored.get(name))
        return self._models[name]

    def _chooser(self, modelled: list[int]) -> Callable[[Rows, Callable[[int, Rows], Any]], Any]:
        """Return a function that predicts each row by the modelled level nearest in cost."""
        levels = self.levels
        gaps = np.abs(np.log(levels.costs[:, None] / levels.costs[modelled]))
        nearest = np.array(modelled)[gaps.argmin(axis=1)]
        nearest[modelled] = modelled

        def choose(rows: Rows, predict: Callable[[int, Rows], Any]) -> Any:
            chosen = nearest[levels.of(rows)]
            groups = np.unique(chosen).tolist() or modelled[-1:]
            parts = [predict(each, levels.moved(rows[chosen == each], each)) for each in groups]
            places = np.argsort(chosen, kind="stable").argsort()
            if isinstance(parts[0], tuple):  # means and standard deviations
                return tuple(np.concatenate(each)[places] for each in zip(*parts, strict=True))
            return np.concatenate(parts)[places]

        return choose


def _rank_correlation(first: Values, second: Values) -> float:
    if not (np.ptp(first) and second.min() < second.max()):
        return np.nan
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])
