"""The architecture: who may import whom, and what `import binopt` costs."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import binopt

PACKAGE = Path(binopt.__file__).parent
LAYERS = [
    "_jit",
    "_blas",
    "_tables",
    "constraints",
    "space",
    "_study",
    "_inputs",
    "_guessing",
    "_targets",
    "surrogates",
    "_fences",
    "_acquisition",
    "_batches",
    "solvers",
    "_method",
    "_model",
    "_strategy",
    "_optimizer",
    "callbacks",
    "_execution",
    "objectives",
    "plots",
    "cli",
    "__main__",
]
STANDALONE = {"surrogates", "solvers", "objectives"}  # these know only the first five


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("binopt."))


@pytest.mark.parametrize(
    "path",
    sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}),
    ids=lambda path: str(path.relative_to(PACKAGE)),
)
def test_a_module_imports_only_from_layers_above_it(path):
    layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    above = LAYERS[:5] if layer in STANDALONE else LAYERS[: LAYERS.index(layer)]
    assert set(imported_layers(path)) <= {*above, layer}


def test_importing_and_telling_load_no_heavy_library():
    code = (
        "import sys, binopt, binopt.callbacks, binopt.solvers, binopt.surrogates\n"
        "optimizer = binopt.BinaryActiveOptimizer(3)\n"
        "optimizer.tell([0, 1, 0], 1.0)\n"
        "optimizer.get_result()\n"
        "print(sorted({'torch', 'numba', 'matplotlib'} & set(sys.modules)))"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert output.strip() == b"[]"
