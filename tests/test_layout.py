"""The architecture: who may import whom, and what `import binopt` costs."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import binopt

PACKAGE = Path(binopt.__file__).parent
BASE = ["_jit", "_blas", "_tables", "constraints", "space"]
LAYERS = [
    *BASE,
    "_inputs",
    "_study",
    "surrogates",
    "solvers",
    "_acquisition",
    "_models",
    "_strategies",
    "_optimizer",
    "callbacks",
    "_execution",
    "fabrication",
    "objectives",
    "plots",
    "cli",
    "__main__",
]
STANDALONE = {"surrogates", "solvers", "objectives"}  # these know only the base
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imports(module):
    """Yield the package's modules that one imports, also inside functions and for type hints."""
    for path in MODULES[module].parent.glob(f"{MODULES[module].name}*"):  # with its stub
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names if alias.name in MODULES)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), module)
                for name in (f"{source}.{alias.name}" for alias in node.names):
                    yield from [each for each in (name, source) if each in MODULES][:1]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_the_layers_before_it(layer):
    allowed = BASE if layer in STANDALONE else LAYERS[: LAYERS.index(layer)]
    own = [module for module in MODULES if module.split(".")[1:2] == [layer]]
    used = {part for module in own for name in imports(module) for part in name.split(".")[1:2]}
    assert used <= {*allowed, layer}


def test_every_module_is_in_a_layer_and_none_imports_another_in_a_circle():
    assert {part for module in MODULES for part in module.split(".")[1:2]} <= set(LAYERS)
    TopologicalSorter({module: set(imports(module)) - {"binopt"} for module in MODULES}).prepare()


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
