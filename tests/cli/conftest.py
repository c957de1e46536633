import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from binopt.cli import main

MIXED = """
direction = "maximize"

[[blocks]]
name = "coat"
type = "categorical"
categories = ["=A1", "-x", "007", 1, "1", 1.5, "é, \\"b\\"", "'q", "", false]
shape = 2

[[blocks]]
name = "y"
type = "real"
low = -1
high = 2500

[[blocks]]
name = "turns"
type = "integer"
low = 1
high = 9

[[constraints]]
type = "linear"
key = "turns"
coefficients = [1]
high = 8
"""


class Shell:
    """Runs ``binopt`` in this process, and holds each command to the rules for all of them."""

    def __call__(self, line, *more):
        done = self.run(line, *more)
        assert done.exit_code == 0, done.stderr
        self.messages = done.stderr
        return done.stdout

    def json(self, line):
        return [json.loads(each) for each in self(line).splitlines()]

    def fails(self, line, *more):
        """Return the one line of a mistake, which has left the study as it was."""
        before = {path: path.read_bytes() for path in Path().glob("*.db")}
        done = self.run(line, *more)
        assert (done.exit_code > 0, done.stdout, done.stderr.count("\n")) == (True, "", 1)
        assert before == {path: path.read_bytes() for path in Path().glob("*.db")}
        return done.stderr

    def faults(self, line):
        """Return the lines of a refusal of several things, which has left the study as it was."""
        before = {path: path.read_bytes() for path in Path().glob("*.db")}
        done = self.run(line)
        assert (done.exit_code, done.stdout) == (1, "")
        assert before == {path: path.read_bytes() for path in Path().glob("*.db")}
        return done.stderr.splitlines()

    def run(self, line, *more):
        return CliRunner().invoke(main, [*shlex.split(line), *more], catch_exceptions=False)


@pytest.fixture
def binopt(tmp_path, monkeypatch):
    """A shell in a folder with run.db, of four bits, and the file of a mixed space."""
    monkeypatch.chdir(tmp_path)
    Path("mixed.toml").write_text(MIXED, "utf-8")
    shell = Shell()
    shell("init run.db --bits 4 --seed 0")
    return shell
