"""Evaluating a design with an external program."""

import json
import math
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

from binopt._execution import Outcome, SetupError, Task, describe_exit, is_stop_status
from binopt._tables import read_outputs
from binopt.cli._study import gist, to_json

MAX_LINE_BYTES = 2**26  # enough for the most outputs that a trial may have
ERROR_BYTES = 2_000  # from the end of the standard error, to keep with a failure


class Program(Task):
    """Runs `command` for each design, without a shell."""

    is_program = True

    def __init__(self, command: Sequence[str]) -> None:
        if (path := shutil.which(command[0])) is None:
            raise ValueError(
                f"{command[0]!r} is not a program that can be run. No shell is used: give its "
                "path, such as ./simulate, and each argument apart."
            )
        self._name = command[0]
        self._command: Sequence[str] | str = command
        self._env: dict[str, str] = {}
        if os.name == "nt" and path.lower().endswith((".bat", ".cmd")):
            self._command, self._env = batch_command([os.path.abspath(path), *command[1:]])

    def __call__(self, number: int, x: Any) -> Outcome:
        try:
            status, last_line, stderr = self._run(number, x)
        except OSError as error:  # no fault of the design's
            raise SetupError(f"Cannot start {self._name}: {error.strerror}.") from None
        if status:
            return _failure(describe_exit(status), stderr, is_stop_status(status))
        printed = f"printed {repr(last_line[-200:]) if last_line else 'nothing'} as its last line"
        if (value := _read(last_line)) is None:
            # "FOM = 0.43" cannot be told from a log's "step = 40".
            advice = "print the value alone on that line, such as 0.43, or all outputs as JSON"
            return _failure(f"{printed}; {advice}", stderr)
        if isinstance(value, float) and not math.isfinite(value):
            return Outcome(value, f"The program {printed}.", stderr=stderr)
        return Outcome(value)

    def _run(self, number: int, x: Any) -> tuple[int, str, str]:
        """Return the exit status, the last line of output, and the end of the standard error."""
        # Unlike pipes, files take any amount, and no child that lingers can block them.
        with TemporaryFile() as design, TemporaryFile() as output, TemporaryFile() as errors:
            design.write(f"{to_json(x)}\n".encode())
            design.seek(0)
            env = os.environ | self._env | {"BINOPT_TRIAL": str(number)}
            status = subprocess.call(
                self._command, stdin=design, stdout=output, stderr=errors, env=env
            )
            return status, _last_line(output), _tail(errors, ERROR_BYTES)


def batch_command(command: Sequence[str]) -> tuple[str, dict[str, str]]:
    """Return the command line and the variables that start a Windows batch file.

    Only cmd.exe can start one. The arguments go in variables, and in quotes wherever it would
    otherwise act on a character such as ``&``. What no quoting can protect is refused.
    """
    if found := re.search(r'["%\r\n]', " ".join(command)):
        raise ValueError(f"A batch file cannot take {found[0]!r} in its arguments as plain text.")
    words, env = [], {}
    for index, text in enumerate(command):
        env[f"BINOPT_WORD_{index}"] = text if re.fullmatch(r"[\w.:/\\+-]+", text) else f'"{text}"'
        words.append(f"%BINOPT_WORD_{index}%")
    shell = os.environ.get("COMSPEC", "cmd.exe")
    return f'"{shell}" /d /v:off /s /c "{" ".join(words)}"', env


def _failure(fault: str, stderr: str, was_cut_short: bool = False) -> Outcome:
    error = f"The program {fault}."
    exception = RuntimeError(gist(f"{error}\n{stderr}"))
    return Outcome(None, error, exception, stderr, was_cut_short)


def _read(line: str) -> Any:
    """Return the value or the outputs in `line`, or None if there are none."""
    try:
        return read_outputs(line)
    except ValueError:
        if not isinstance(outputs := json.loads(line), dict):
            return None
    # The study names the outputs that are no numbers, and keeps the others.
    for name, value in outputs.items():
        with suppress(ValueError):
            outputs[name] = read_outputs(json.dumps({name: value}))[name]
    return outputs


def _last_line(file: IO[bytes]) -> str:
    """Return the last line that is not blank, reading little more of the file than that."""
    n_bytes, most = 2**14, min(file.seek(0, os.SEEK_END), MAX_LINE_BYTES)
    while len(lines := _tail(file, n_bytes).splitlines()) < 2 and n_bytes < most:
        n_bytes *= 8
    return lines[-1] if lines else ""


def _tail(file: IO[bytes], n_bytes: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - n_bytes))
    return file.read().decode("utf-8-sig", errors="replace").strip()
