"""Evaluating a design with a program written in anything."""

import math
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any

import psutil

from binopt._execution import Outcome, SetupError, Task, describe_exit, kill_offspring
from binopt._tables import read_number
from binopt.cli._study import gist, to_json

OUTPUT_BYTES = 65_536  # from the end of the standard output, in which to find the last line
ERROR_BYTES = 2_000  # from the end of the standard error, to keep with a failure


@dataclass
class Program(Task):
    """Runs `command` for each design. It is for a worker, all of whose offspring are its own."""

    command: Sequence[str]
    timeout: float | None

    def __call__(self, number: int, x: Any) -> Outcome:
        try:
            return self._evaluate(number, x)
        except OSError as error:  # no fault of the design's
            raise SetupError(f"Cannot start {self.command[0]}: {error.strerror}.") from None

    def _evaluate(self, number: int, x: Any) -> Outcome:
        # Unlike pipes, files take any amount, and no child that lingers can block them.
        with TemporaryFile() as design, TemporaryFile() as output, TemporaryFile() as errors:
            design.write(f"{to_json(x)}\n".encode())
            design.seek(0)
            env = os.environ | {"BINOPT_TRIAL": str(number)}
            process = subprocess.Popen(
                self.command, stdin=design, stdout=output, stderr=errors, env=env
            )
            fault = self._wait(process)
            last_line = (_tail(output, OUTPUT_BYTES).splitlines() or [""])[-1]
            value = read_number(last_line)
            if fault is None and value is not None and math.isfinite(value):
                return Outcome(value)
            if fault is None:
                printed = repr(last_line[-200:]) if last_line else "nothing"
                fault = f"printed {printed} as its last line, which is not a finite number"
                if value is None:  # "FOM = 0.43" cannot be told from a log's "step = 40"
                    fault += "; print the value alone on that line, such as 0.43"
            reason = f"The program {fault}.\n{_tail(errors, ERROR_BYTES)}".strip()
        if value is not None and process.returncode == 0:
            return Outcome(value, reason)  # NaN is the program's verdict, and no error of its own
        return Outcome(error=reason, exception=RuntimeError(gist(reason)))

    def _wait(self, process: subprocess.Popen[bytes]) -> str | None:
        """Return what is wrong with the way that the process ends, if anything."""
        try:
            code = process.wait(self.timeout)
        except subprocess.TimeoutExpired:
            kill_offspring(psutil.Process())
            process.wait()
            return f"timed out after {self.timeout:g} s"
        return describe_exit(code) if code else None


def _tail(file: IO[bytes], n_bytes: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - n_bytes))
    return file.read().decode("utf-8-sig", errors="replace").strip()
