"""A simulator's outputs as one line of JSON. A complex number is {"re": ..., "im": ...}."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from binopt._tables._cells import read_number


def read_outputs(text: str) -> Any:
    """Return the number, the list or the named outputs in `text`, or None if it is not JSON.

    Raises ValueError if it is a JSON object or list that holds anything but numbers.
    """
    if not text.lstrip().startswith(("{", "[")):
        return read_number(text)
    try:
        data = json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        return None
    if isinstance(data, list):
        return _output("The list", data).tolist()
    return {name: _output(f"The output {name!r}", value) for name, value in data.items()}


def outputs_as_json(outputs: Mapping[str, Any]) -> dict[str, Any]:
    """Return outputs as the plain data that `read_outputs` reads, with None for NaN."""

    def plain(value: Any) -> Any:
        if np.iscomplexobj(value):
            return {"re": plain(np.real(value)), "im": plain(np.imag(value))}
        return np.where(np.isnan(value), np.array(None), value).tolist()

    return {name: plain(value) for name, value in outputs.items()}


def _output(subject: str, data: Any) -> Any:
    try:
        array = np.asarray(_numbers(data))
    except (ValueError, RecursionError):
        raise ValueError(
            f"{subject} must be a number, a list of numbers, lists of equal length, or "
            f'{{"re": ..., "im": ...}} around two of one shape; it is {str(data)[:60]}.'
        ) from None
    return array if array.ndim else array.item()


def _numbers(data: Any) -> Any:
    if isinstance(data, list):
        return [item if type(item) is float else _numbers(item) for item in data]
    if isinstance(data, dict) and data.keys() == {"re", "im"}:
        parts = np.stack([_numbers(data["re"]), _numbers(data["im"])], axis=-1)
        if parts.dtype == float:
            return np.ascontiguousarray(parts).view(complex)[..., 0]
    if isinstance(data, dict | str):
        raise ValueError
    return np.nan if data is None else float(data)
