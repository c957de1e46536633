"""What a cell measured, and the file that keeps it."""

import csv
from math import isnan, nan
from typing import NamedTuple


class Reading(NamedTuple):
    first_ms: float = nan  # of a job that starts cold
    ms: float = nan
    mb: float = nan
    value: float = nan  # what the job returned
    ran_out: str = ""  # of "time" or "memory"; the last time measured is then a lower bound

    def __str__(self):
        return ", ".join(f"{key} {text}" for key, text in self.as_text().items() if text)

    def as_text(self):
        *numbers, ran_out = self
        texts = ["" if isnan(number) else f"{number:.4g}" for number in numbers]
        return dict(zip(self._fields, [*texts, ran_out], strict=True))


def load(path):
    lines = path.read_text("utf-8").splitlines()[1:] if path.exists() else []
    return {
        name: Reading(*(float(text or nan) for text in numbers), ran_out)
        for name, *numbers, ran_out in csv.reader(lines)
    }


def save(readings, path):
    draft = path.with_suffix(".draft")
    with draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["cell", *Reading._fields], lineterminator="\n")
        writer.writeheader()
        writer.writerows({"cell": name} | readings[name].as_text() for name in sorted(readings))
    draft.replace(path)
