"""``binopt export``: all trials as a sheet, or one design as a file for fabrication."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from binopt._study import Study
from binopt._tables import read_number
from binopt.cli._cells import Cells
from binopt.cli._columns import full_sheet
from binopt.cli._study import (
    open_history,
    output_options,
    path_argument,
    refuse_overwrite,
    result_of,
    say,
    sheet_writer,
)
from binopt.space import Categorical

BY_SUFFIX = {".gds": "gds"} | dict.fromkeys([".png", ".bmp", ".tif", ".tiff", ".pbm"], "bitmap")
OPTIONS = {  # those that each kind of file takes
    "trials": [],
    "gds": ["trial", "entry", "value", "pitch", "layer", "datatype"],
    "bitmap": ["trial", "entry", "value", "scale"],
    "grid": ["trial", "entry"],
    "stack": ["trial", "entry", "thickness"],
}


@click.command()
@path_argument
@output_options
@click.option(
    "--as",
    "kind",
    type=click.Choice(list(OPTIONS)),
    help="What to write.  [default: by the suffix; trials for .csv and .xlsx]",
)
@click.option("--trial", type=click.IntRange(0), help="The design.  [default: the winner]")
@click.option("--entry", metavar="NAME", help="The mask or the layers, if there are several.")
@click.option("--value", help="The sites that hold it are drawn.  [default: 1]")
@click.option("--pitch", type=float, metavar="NM", help="The side of a pixel in a GDS file.")
@click.option("--layer", type=int, help="The GDS layer.  [default: 1]")
@click.option("--datatype", type=int, help="The GDS data type.  [default: 0]")
@click.option("--scale", type=int, help="Pixels of a bitmap for each site.  [default: 1]")
@click.option(
    "--thickness",
    metavar="NM",
    help="That of each layer of a stack, or the name of the entry that holds them.",
)
def export(
    study_path: str, output: Path | None, force: bool, kind: str | None, **options: Any
) -> None:
    """Write every trial as CSV or xlsx, or the winner as a mask or a stack of layers."""
    study = open_history(study_path)
    kind = kind or BY_SUFFIX.get(output.suffix.lower() if output else "", "trials")
    options = {name: value for name, value in options.items() if value is not None}
    if unused := [name for name in options if name not in OPTIONS[kind]]:
        kinds = [each for each, names in OPTIONS.items() if unused[0] in names]
        raise click.UsageError(f"--{unused[0]} is for --as {' or '.join(kinds)}, not {kind}.")
    if kind == "trials":
        with sheet_writer(output, force) as write:
            write(full_sheet(study))
        return
    if output is None:
        raise click.UsageError(f"--as {kind} needs a file to write, given with -o.")
    if output.exists() and output.samefile(study.path or study_path):
        raise ValueError(f"{output} is the study itself.")
    refuse_overwrite(output, force)
    number = _chosen_trial(study, options.pop("trial", None))
    _write_design(study, number, kind, output, **options)
    say(f"Wrote trial {number} to {output}.")


def _chosen_trial(study: Study, number: int | None) -> int:
    if number is not None:
        if number >= len(study.trials):
            raise ValueError(f"There is no trial {number}; there are {len(study.trials)}.")
        return number
    if study.functions:
        raise ValueError(
            f"The winner depends on the Python functions {study.functions}; choose with --trial."
        )
    if not (result := result_of(study)).success:
        raise ValueError("The study has no winner yet; choose a design with --trial.")
    if len(winners := np.ravel(result.best_trial).tolist()) > 1:
        raise ValueError(f"The Pareto set has the trials {winners}; choose one with --trial.")
    return winners[0]


def _write_design(
    study: Study, number: int, kind: str, path: Path, entry: str | None = None, **options: Any
) -> None:
    from binopt import fabrication

    space = study.space
    (values,) = space.values_of(study.trials[number].row[None])
    entries = zip(map(str, space.names), space.blocks, space.site_slices, strict=True)
    arrays = {name: (b, np.array(values[at], object).reshape(b.shape)) for name, b, at in entries}
    masks = [name for name, (b, _) in arrays.items() if b.shape and isinstance(b, Categorical)]
    if entry is None and len(choices := masks or list(arrays)) == 1:
        entry = choices[0]
    if entry not in arrays:
        raise ValueError(f"Name the entry to write with --entry, one of {masks or list(arrays)}.")
    block, sites = arrays[entry]

    if kind == "grid":
        fabrication.write_grid(sites, path)
    elif kind == "stack":
        thickness = _thickness(options.get("thickness"), arrays, sites.shape)
        fabrication.write_stack(list(zip(sites.tolist(), thickness, strict=True)), path)
    else:
        if not (found := Cells(block).category(options.pop("value", "1"), ".")):
            raise ValueError(f"Say with --value which sites to draw, of {block.allowed_values}.")
        if kind == "bitmap":
            fabrication.write_bitmap(sites, path, value=found[0], **options)
        elif "pitch" not in options:
            raise click.UsageError("A GDS file needs --pitch, the side of a pixel in nm.")
        else:
            pitch = options.pop("pitch")
            try:
                fabrication.write_gds(sites, path, pitch_nm=pitch, value=found[0], **options)
            except ModuleNotFoundError as error:  # gdstk is an extra
                raise ValueError(error.msg) from error


def _thickness(text: str | None, arrays: dict[str, Any], shape: tuple[int, ...]) -> list[Any]:
    """Return the thickness of each layer: a given number, or an entry's numbers."""
    if len(shape) != 1:
        raise ValueError(f"A stack is one row of materials, but this entry has the shape {shape}.")
    fitting = [n for n, (block, each) in arrays.items() if block.is_number and each.shape == shape]
    text = fitting[0] if text is None and len(fitting) == 1 else text
    if text in arrays and arrays[text][1].shape in (shape, ()):
        return np.broadcast_to(arrays[text][1], shape).tolist()
    if (number := read_number(text)) is None:
        named = f", or one of the entries {fitting}" * bool(fitting)
        raise click.UsageError(f"A stack needs --thickness: that of each layer in nm{named}.")
    return [number] * shape[0]
