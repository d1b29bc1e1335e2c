"""Load one student's file and check its steps. The marker runs this in a process of its own."""

from __future__ import annotations

import ast
import faulthandler
import json
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from ..testing.grader.probes import watched
from .steps import Steps, attempt

LIBRARIES = {"tinygrad_xor", "micrograd"}


class UnmarkableError(Exception):
    """The file has nothing that could earn a mark."""


def findings(file: str) -> Iterator[dict[str, Any]]:
    """Yield each thing as soon as it is known, since the process may not live to see the next."""
    try:
        names, remark = load(file)
        yield {"remark": remark}
        steps = Steps(find_class(names), names)
    except UnmarkableError as error:
        yield {"stopped": str(error)}
        return
    for step in range(1, 7):
        problem = steps.check(step).replace("= Value(", f"= {steps.Number.__name__}(")
        yield {str(step): problem, "outputs": steps.outputs}


def load(file: str) -> tuple[dict[str, Any], str]:
    """Run the file, and return its names and its first error.

    It runs a statement at a time, so that a stray `input()` or `sys.exit()` costs no marks.
    """
    try:
        tree = ast.parse(Path(file).read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise UnmarkableError(f"The file cannot be read: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        reason = str(error).replace("<unknown>, ", "")
        raise UnmarkableError(f"The file is not valid Python in UTF-8: {reason}.") from None
    module = sys.modules["submission"] = ModuleType("submission")
    module.__file__ = file

    def run(statement: ast.stmt) -> None:
        code = compile(ast.Module([statement], []), file, "exec")
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)  # which may run many lines
        with nullcontext() if is_import else watched():
            exec(code, vars(module))

    errors = [attempt(partial(run, statement), file) for statement in tree.body]
    return vars(module), next(filter(None, errors), "")


def find_class(names: dict[str, Any]) -> type:
    for cls in names.get("Number"), names.get("Value"):
        if isinstance(cls, type) and hasattr(cls, "backward"):
            if borrowed := LIBRARIES & {base.__module__.split(".")[0] for base in cls.__mro__}:
                raise UnmarkableError(f"The class comes from {min(borrowed)}: write your own.")
            return cls
    raise UnmarkableError("The file has no class Number with a method backward.")


if __name__ == "__main__":
    file, results, seconds = sys.argv[1:]
    faulthandler.dump_traceback_later(float(seconds), exit=True)  # even if the marker is killed
    sys.path.append(os.path.dirname(file))  # last, so that a random.py there hides nothing
    with open(results, "w", encoding="utf-8") as lines:
        for finding in findings(file):
            print(json.dumps(finding), file=lines, flush=True)
    os._exit(0)  # without waiting for any thread of the student's
