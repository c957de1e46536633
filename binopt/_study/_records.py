"""Trials as the records of a study's file, and back."""

import base64
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from binopt._inputs import Outputs
from binopt._study._trial import Trial, new_trials
from binopt.space import Space

Record = Sequence[Any]
UNCHANGED = "unchanged"  # in place of outputs that the trial's previous entry has
_compact = json.JSONEncoder(separators=(",", ":")).encode


def to_records(entries: list[Trial], trials: list[Trial], space: Space) -> Iterator[Record]:
    """Yield the records of new `entries`, which follow on from `trials`."""
    designs = space.values_of(np.array([entry.row for entry in entries]))
    for entry, design in zip(entries, designs, strict=True):
        is_same = entry.number < len(trials) and trials[entry.number].outputs is entry.outputs
        value = None
        if entry.state == "complete":  # adding 0.0, since SQLite has no -0.0
            value = _compact(entry.value.tolist()) if np.ndim(entry.value) else entry.value + 0.0
        yield (
            entry.number,
            _compact(design),
            entry.state,
            value,
            None
            if entry.outputs is None
            else UNCHANGED
            if is_same
            else _outputs_text(entry.outputs),
            _storable(entry.error),
            _storable(entry.broken_rule),
            None if entry.info is None else json.dumps(entry.info),
            entry.asked_at,
            entry.told_at,
            entry.run,
        )


def designs_in(records: list[Record]) -> dict[str, list[Any]]:
    """Return the site values of each distinct design, by its text."""
    return {text: json.loads(text) for text in dict.fromkeys(record[1] for record in records)}


def from_records(
    records: list[Record], designs: dict[str, list[Any]], trials: list[Trial], space: Space
) -> list[Trial]:
    """Return the entries that follow on from `trials`. `designs` are from `designs_in`."""
    coded = dict(
        zip(designs, new_trials(space.rows_of(list(designs.values())), space), strict=True)
    )
    entries, latest = [], dict[int, Trial]()
    for number, design, state, value, outputs, error, rule, info, *times_and_run in records:
        if outputs == UNCHANGED:
            outputs = (latest.get(number) or trials[number]).outputs
        elif outputs is not None:
            outputs = {name: _read_output(each) for name, each in json.loads(outputs).items()}
        value = np.array(json.loads(value)) if isinstance(value, str) else value
        result = state, np.nan if value is None else value, outputs, error, rule
        each, info = coded[design], info and json.loads(info)
        latest[number] = Trial(
            number, each.row, each.key, each.class_key, *result, info, *times_and_run
        )
        entries.append(latest[number])
    return entries


def from_format_1(records: list[Record], space: Space) -> list[Record]:
    """Convert records that have a row in place of the design, and a value in place of outputs."""
    rows = np.array([json.loads(record[1]) for record in records], float)
    designs = map(_compact, space.values_of(rows.reshape(-1, space.n_columns)))
    return [
        (number, design, state, y, None if y is None else _compact({"y": y}), error, None, *rest)
        for (number, _, state, y, error, *rest), design in zip(records, designs, strict=True)
    ]


def _outputs_text(outputs: Outputs) -> str:
    """Return JSON in which a finite real is itself, and all else is the bytes of an array."""

    def stored(value: Any) -> Any:
        if isinstance(value, int | float) and math.isfinite(value):
            return value
        array = np.asarray(value)
        data = base64.b64encode(array.tobytes()).decode()
        return {"dtype": array.dtype.str, "shape": array.shape, "base64": data}

    return _compact({name: stored(value) for name, value in outputs.items()})


def _read_output(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    array = np.frombuffer(base64.b64decode(stored["base64"]), stored["dtype"])
    return array.reshape(stored["shape"]) if stored["shape"] else array.item()


def _storable(text: str | None) -> str | None:
    return text and text.encode(errors="backslashreplace").decode()
