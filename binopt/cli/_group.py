"""How a command starts and ends. A mistake is one line on standard error, and a status."""

import gc
import io
import sys
from typing import Any, NoReturn

import click

# The library's messages name parameters; these are the matching options.
OPTIONS = {
    "max_cost": "--max-cost",
    "use n_calls": "use --calls",
    "pass replace=True": "use --replace",
    "pass overwrite=True": "use --force",
    "with trial=": "in a column named trial",
}


class Commands(click.Group):
    def __call__(self, *args: Any, **options: Any) -> NoReturn:
        """Run as a process. Collecting garbage less often makes the imports and the exit faster."""
        gc.set_threshold(100_000)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # Windows gives files a legacy code page
                encoding = None if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        try:
            self.main(*args, **options)
        finally:
            gc.freeze()

    def main(self, *args: Any, **options: Any) -> NoReturn:
        options["standalone_mode"] = False
        try:
            sys.exit(super().main(*args, **options))
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(error.exit_code)
        except click.ClickException as error:
            _fail(error.format_message(), error.exit_code)
        except click.Abort:
            _fail("Interrupted.", 130)
        except (ValueError, TypeError, OSError, RuntimeError) as error:
            # A note about an attribute is of use only in Python.
            notes = [note for note in getattr(error, "__notes__", []) if "attribute" not in note]
            _fail(" ".join([str(error), *notes]), 1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use


def _fail(message: str, status: int) -> NoReturn:
    for parameter, option in OPTIONS.items():
        message = message.replace(parameter, option)
    click.echo(f"binopt: {' '.join(message.split())}", err=True)
    sys.exit(status)
