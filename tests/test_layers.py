"""The package is in layers, and each one stands without those after it."""

import ast
import shutil
import subprocess
import sys

import pytest
from support import ROOT

PACKAGE = ROOT / "tinygrad_xor"
# In order: each may import those before it.
TOOLBOXES = ["numpy_support", "transforms", "nn", "compiler", "train", "viz", "testing", "course"]
FILES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})

XOR_BY_HAND = """
from tinygrad_xor import MLP, Adam, mse
model, xor = MLP(2, [4, 1], seed=0), {(0, 0): 0, (0, 1): 1, (1, 0): 1, (1, 1): 0}
optimizer = Adam(model.parameters(), 0.05)
for _ in range(150):
    optimizer.zero_grad()
    sum(mse(model(x), y) for x, y in xor.items()).backward()
    optimizer.step()
assert [round(model(x).data) for x in xor] == [0, 1, 1, 0]
"""


def level(parts):
    """0 for the core, and then 1 and up for the toolboxes."""
    return 1 + TOOLBOXES.index(parts[0]) if parts and parts[0] in TOOLBOXES else 0


def imports(path):
    """Yield what a file imports from the package, and whether it does so inside a function."""
    tree, here = ast.parse(path.read_text()), path.relative_to(PACKAGE).parts[:-1]
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    deferred = {inner for function in functions for inner in ast.walk(function)}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            folder = here[: len(here) + 1 - node.level]
            for name in node.names:
                target = (*folder, *filter(None, (node.module or "").split(".")), name.name)
                yield target, node in deferred


def run(code, folder=ROOT):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, text=True).split()


def copy_without(folders, destination):
    ignored = shutil.ignore_patterns(*folders, "__pycache__")
    return shutil.copytree(PACKAGE, destination / "tinygrad_xor", ignore=ignored)


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_imports_run_one_way(path):
    own = level(path.relative_to(PACKAGE).parts)
    uphill = [(target, is_deferred) for target, is_deferred in imports(path) if level(target) > own]
    # Only the core and nn/ have methods, such as predict, that fetch a toolbox when called.
    may_defer = own in (0, level(["nn"]))
    assert [target for target, is_deferred in uphill if not (may_defer and is_deferred)] == []


@pytest.mark.parametrize("path", sorted(PACKAGE.glob("plumbing/*.py")), ids=lambda path: path.name)
def test_plumbing_imports_nothing_else_of_the_package(path):
    assert [target for target, _ in imports(path) if target[0] != "plumbing"] == []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert "tinygrad_xor" not in ast.unparse(node)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            # Only `require` imports by name, and its caller says which library.
            assert (path.name, ast.unparse(node.args)) == ("extras.py", "module")


def test_micro_imports_nothing_of_the_package():
    assert list(imports(PACKAGE / "micro.py")) == []


def test_the_core_and_nn_train_xor_with_all_else_deleted(tmp_path):
    copy_without(set(TOOLBOXES) - {"nn"}, tmp_path)
    run(XOR_BY_HAND, tmp_path)


def test_the_core_works_with_every_folder_after_it_deleted(tmp_path):
    (copy_without(TOOLBOXES, tmp_path) / "__init__.py").write_text("")
    code = (
        "from tinygrad_xor.engine import Value; from tinygrad_xor.lists import dot, lookup;"
        "x = Value(-1); dot([x.relu().sqrt(), x], lookup([[1, 3]], 0)).backward(); print(x.grad)"
    )
    assert run(code, tmp_path) == ["3.0"]


def test_a_hand_written_loop_loads_only_the_core_and_nn():
    listing = "import sys; print(*[m for m in sys.modules if m.startswith('tinygrad_xor')])"
    loaded = run(XOR_BY_HAND + listing)
    assert {level(name.split(".")[1:]) for name in loaded} == {0, level(["nn"])}


def test_no_module_changes_an_entry_of_the_table():
    code = (
        "import importlib, pkgutil, tinygrad_xor as tx; from tinygrad_xor.operation import Op\n"
        "def set_once(op, name, value):\n"
        "    assert name not in vars(op), f'{op}.{name} is changed'\n"
        "    vars(op)[name] = value\n"
        "Op.__setattr__ = set_once\n"
        "importlib.reload(tx.ops); importlib.reload(tx.functions.special)\n"
        "for module in pkgutil.walk_packages(tx.__path__, 'tinygrad_xor.'):\n"
        "    if not module.name.endswith('__main__') and '.fast' not in module.name:\n"
        "        importlib.import_module(module.name)\n"
    )
    run(code)
