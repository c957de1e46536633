"""The columns that stand for a study in a sheet, and the sheets that the commands write."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np

from binopt._inputs import column_names, column_title, unused_name
from binopt._study import Study, Trial
from binopt._tables import as_name
from binopt.cli._cells import BIT_WORDS, Cells
from binopt.space import Space

OWN_COLUMNS = ["trial", "state", "error", "info", "asked_at", "told_at"]
PREDICTED = "predicted_"  # starts the titles of the columns that an import ignores


class Columns:
    """The title of each column. Sites keep their names; others give way, as y does to ``y_``.

    Attributes
    ----------
    sites, cells : list
        The title of each site, and how its values are written.
    sequences : dict
        The sites of each block that is written as one string, by that column's title.
    words : set
        The names of all categories that are text.
    outputs, own : dict
        The title of each output, and of each of `OWN_COLUMNS`.
    scores : dict
        The title of each objective that is a function, by its index.
    """

    def __init__(self, space: Space, labels: Any = None, study: Study | None = None) -> None:
        self.space, self.sites = space, list(map(str, labels or space.site_names))
        self.cells = [each for each in map(Cells, space.blocks) for _ in range(each.block.n_sites)]
        self.sequences, arrays = {}, []
        for name, block, sites in zip(space.names, space.blocks, space.site_slices, strict=True):
            title = name if space.form is dict else f"x{name}" if space.form else "x"
            arrays += [title] * bool(block.shape and space.form)
            if block.is_sequence:
                self.sequences[title] = sites
        self.words = {*BIT_WORDS, *(name for each in set(self.cells) for name in each.names)}
        self._are_strings_written = not labels
        taken = set(map(as_name, [*self.sites, *self.sequences, *arrays]))
        shapes = {} if study is None else output_shapes(study)
        self.outputs = {name: _unused(column_title(name, shapes), taken) for name in shapes}
        taken |= set(map(as_name, self.outputs.values()))
        self.own = {name: _unused(name, taken) for name in OWN_COLUMNS}
        self.scores = {
            index: _unused("score" if study.goal.n_objectives == 1 else f"score{index}", taken)
            for index, objective in enumerate(() if study is None else study.goal.objectives)
            if study is not None and callable(objective)
        }

    @classmethod
    def of(cls, study: Study) -> Self:
        """Return the columns of a study."""
        return cls(study.space, study.columns, study)

    def design_titles(self) -> list[str]:
        """Return the titles of the columns that `design_cells` fills."""
        return self._joined(self.sites, {title: title for title in self.sequences})

    def design_cells(self, values: Sequence[Any]) -> list[Any]:
        """Return the cells for the values of a design's sites."""
        strings = {title: "".join(map(str, values[at])) for title, at in self.sequences.items()}
        return self._joined(list(map(Cells.write, self.cells, values)), strings)

    def _joined(self, cells: list[Any], strings: dict[str, str]) -> list[Any]:
        cells = cells.copy()
        for title, sites in reversed(self.sequences.items()) if self._are_strings_written else ():
            cells[sites] = [strings[title]]
        return cells


def _unused(name: str, taken: set[str]) -> str:
    return name + unused_name(as_name(name), taken).removeprefix(as_name(name))


def site_values(study: Study, trials: Sequence[Trial]) -> list[list[Any]]:
    """Return the design of each trial as a list with a value for each site."""
    return study.space.values_of(np.reshape([t.row for t in trials], (-1, study.space.n_columns)))


def blank_sheet(
    study: Study, trials: Sequence[Trial], predictions: Mapping[str, Any]
) -> Iterator[list[Any]]:
    """Yield the rows of a sheet to fill in. `predictions` has a column of numbers by each title."""
    columns = Columns.of(study)
    needs = study.goal.needs if not study.goal.absent_functions else columns.outputs
    shapes = {name: shape for name, shape in output_shapes(study).items() if name in needs}
    results = [
        t for name, shape in shapes.items() for t in column_names(columns.outputs[name], shape)
    ]
    yield [columns.own["trial"], *columns.design_titles(), *predictions, *results]
    for index, (trial, values) in enumerate(zip(trials, site_values(study, trials), strict=True)):
        predicted = [column[index] for column in predictions.values()]
        yield [trial.number, *columns.design_cells(values), *predicted, *[None] * len(results)]


def full_sheet(study: Study) -> Iterator[list[Any]]:
    """Yield a header, and a row for each trial."""
    columns = Columns.of(study)
    shapes, (number, *others) = output_shapes(study), columns.own.values()
    results = [
        t for name, shape in shapes.items() for t in column_names(columns.outputs[name], shape)
    ]
    yield [number, *columns.design_titles(), *results, *columns.scores.values(), *others]
    for trial, values in zip(study.trials, site_values(study, study.trials), strict=True):
        outputs = {} if trial.state == "discarded" else trial.outputs or {}
        cells: list[Any] = []
        for name, shape in shapes.items():
            fits = name in outputs and np.shape(outputs[name]) == shape
            cells += np.ravel(outputs[name]).tolist() if fits else [None] * math.prod(shape)
        if trial.state == "failed" and cells[0] is None:
            cells[0] = "failed"
        values_of_goal = np.ravel(trial.value).tolist()
        cells += [values_of_goal[i] if trial.state == "complete" else None for i in columns.scores]
        info = json.dumps(trial.info, ensure_ascii=False).encode(errors="backslashreplace").decode()
        yield [
            trial.number,
            *columns.design_cells(values),
            *cells,
            trial.state,
            trial.error,
            None if trial.info is None else info,
            as_time(trial.asked_at),
            as_time(trial.told_at),
        ]


def output_shapes(study: Study) -> dict[str, tuple[int, ...]]:
    """Return the shape of each output that the goal needs, and then of the others of any trial."""
    known = {name: shape for name, (shape, _) in study.output_shapes.items()}
    for trial in study.trials:
        if trial.state in ("failed", "unusable"):
            known |= {n: np.shape(v) for n, v in (trial.outputs or {}).items() if n not in known}
    if study.goal.objective is None and study.goal.n_objectives > 1:
        known["y"] = (study.goal.n_objectives,)
    return dict.fromkeys(study.goal.needs or known or ["y"], ()) | known


def as_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
