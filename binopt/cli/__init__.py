"""The ``binopt`` command.

To add a subcommand, write a click command in a file of its own and list it here. Let it import
the optimizer and other slow libraries inside its function, so that the others start quickly.
"""

import click

from binopt.cli._asking import ask, cancel, discard, tell
from binopt.cli._demo import demo
from binopt.cli._export import export
from binopt.cli._group import Commands
from binopt.cli._import import import_
from binopt.cli._init import edit, init
from binopt.cli._report import report
from binopt.cli._run import run
from binopt.cli._show import show
from binopt.cli._space import space

__all__ = ["main"]


@click.group(
    cls=Commands,
    commands=[
        space,
        init,
        edit,
        ask,
        tell,
        cancel,
        discard,
        run,
        import_,
        export,
        show,
        report,
        demo,
    ],
)
@click.version_option(package_name="binary-active-optimizer")
def main() -> None:
    """Find the best design in few evaluations. A study is one file, such as run.db."""
