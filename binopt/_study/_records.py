"""Trials as the records of a study's file, and back."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from binopt._study._trial import Trial, new_trials
from binopt.space import Rows, Space


def to_record(trial: Trial) -> Sequence[Any]:
    return (
        trial.number,
        _row_text(trial.row),
        trial.state,
        trial.value + 0.0 if trial.state == "complete" else None,  # SQLite has no -0.0
        trial.error and trial.error.encode(errors="backslashreplace").decode(),
        None if trial.info is None else json.dumps(trial.info),
        trial.asked_at,
        trial.told_at,
        trial.run,
    )


def from_records(records: list[Sequence[Any]], space: Space) -> list[Trial]:
    texts = list(dict.fromkeys(record[1] for record in records))
    rows = np.array([json.loads(text) for text in texts], dtype=float)
    designs = dict(zip(texts, new_trials(rows, space), strict=True))
    entries = []
    for number, text, state, value, error, info, *times_and_run in records:
        each = designs[text]
        outcome = np.nan if value is None else value, error, info and json.loads(info)
        entries.append(
            Trial(number, each.row, each.key, each.class_key, state, *outcome, *times_and_run)
        )
    return entries


def _row_text(row: Rows) -> str:
    """Return a row as compact JSON, in which 1.0 is 1."""
    if np.array_equal(whole := row.astype(int), row):
        return repr(whole.tolist()).replace(" ", "")
    numbers = [int(number) if number.is_integer() else number for number in row.tolist()]
    return json.dumps(numbers, separators=(",", ":"))
