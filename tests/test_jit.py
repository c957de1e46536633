"""Compiled kernels in a new process: with a warm cache, and with no place for one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import binopt

PACKAGE = Path(binopt.__file__).parent
EVERY_KERNEL = """
from binopt import BinaryActiveOptimizer
from binopt.constraints import Count
from binopt.objectives import GratingDiode, MultilayerFilter
from binopt.space import Binary

for space, options in [
    (12, {"constraints": [Count(1, low=4, high=4)]}),
    (Binary((4, 4)), {}),
    (12, {"surrogate": "fm"}),
]:
    optimizer = BinaryActiveOptimizer(space, random_state=0, **options)
    optimizer.tell(optimizer.ask(12), range(12))
    optimizer.ask()
for problem in GratingDiode(), MultilayerFilter([1.5, 2.0], 4, weighting="uniform"):
    problem(*problem.space.rvs(1, random_state=0))
"""


def python(code, folder, **variables):
    command, env = [sys.executable, "-c", code], os.environ | variables
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_a_second_process_compiles_nothing():
    exec(EVERY_KERNEL, {})
    code = f"""
from numba.core.event import install_recorder
with install_recorder("numba:compile") as recorder:
    exec({EVERY_KERNEL!r})
print([event.data["dispatcher"] for _, event in recorder.buffer])
"""
    assert python(code, PACKAGE.parent).stdout == "[]\n"


def test_an_install_and_a_home_that_cannot_be_written_work(tmp_path):
    # Permissions do not bind root, but nobody can make a folder where there is a file.
    copy = shutil.copytree(PACKAGE, tmp_path / "binopt", ignore=lambda *_: ["__pycache__"])
    for init in list(copy.rglob("__init__.py")):
        init.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    users = [path for path in copy.rglob("*.py") if "njit" in path.read_text(encoding="utf-8")]
    modules = [".".join(path.relative_to(tmp_path).with_suffix("").parts) for path in users]
    code = f"""
import numpy, {", ".join(modules)}
print(binopt.objectives._slab._sparse_product(numpy.eye(1) * 2, numpy.eye(1) * 3))
"""
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
    done = python(code, tmp_path, **places)
    assert done.stdout == "[[6.]]\n"
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == 1
