"""Load one student's file and check its steps. The marker runs this in a process of its own."""

from __future__ import annotations  # compile() passes this on to each statement of the student's

import ast
import faulthandler
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from ..testing.grader.probes import watched
from . import STEPS
from .steps import Steps, attempt

MODULE = "submission"  # the name under which the file runs, which is not "__main__"
LIBRARIES = {"tinygrad_xor", "micrograd"}
# Such as `%matplotlib inline` or `!pip install`, after any indent or byte order mark.
NOTEBOOK_COMMAND = re.compile(rb"^([\s\xef\xbb\xbf]*)[%!].*")


class UnmarkableError(Exception):
    """The file has nothing that could earn a mark."""


def findings(file: str) -> Iterator[dict[str, Any]]:
    """Yield each thing as soon as it is known, since the process may not live to see the next."""
    remarks: list[str] = []  # these cost no marks
    try:
        names = load(file, remarks)
        cls = find_class(names, remarks)
    except UnmarkableError as error:
        yield {"remarks": [*remarks, str(error)]} | dict.fromkeys(STEPS)
        return
    yield {"remarks": remarks}
    steps = Steps(cls, names)
    for step in STEPS:
        problem = steps.check(int(step))
        problem = re.sub(r"\bValue\b", cls.__name__, problem)  # the grader's name for any class
        yield {step: problem, "outputs": steps.outputs}


def parse(source: bytes, remarks: list[str]) -> ast.Module:
    """Let Python read the file. If it stops at a notebook's command, go on without that line."""
    lines = source.splitlines()
    while True:
        try:
            return ast.parse(b"\n".join(lines))
        except (SyntaxError, ValueError) as error:
            row = getattr(error, "lineno", None) or 0
            line = b"".join(lines[row - 1 : row])  # empty, if the error is in no line
            command = NOTEBOOK_COMMAND.match(line)
            if not command:
                reason = str(error).replace("<unknown>, ", "")
                raise UnmarkableError(f"The file is not valid Python in UTF-8: {reason}.") from None
            lines[row - 1] = command[1] + b"pass"
            remarks.append(f"Line {row} is a notebook's command, and was skipped.")


def load(file: str, remarks: list[str]) -> dict[str, Any]:
    """Run the file and return its names. Its first error is added to the remarks.

    It runs a statement at a time, so that a stray `input()` or `sys.exit()` costs no marks.
    """
    try:
        tree = parse(Path(file).read_bytes(), remarks)
    except OSError as error:
        raise UnmarkableError(f"The file cannot be read: {error.strerror}.") from None
    module = module_from_spec(ModuleSpec(MODULE, SourceFileLoader(MODULE, file)))
    module.__file__ = file
    sys.modules[MODULE] = module  # a dataclass looks for its module there

    def run(statement: ast.stmt) -> None:
        code = compile(ast.Module([statement], []), file, "exec")
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)  # which may run many lines
        with nullcontext() if is_import else watched():
            exec(code, vars(module))

    errors = [attempt(partial(run, statement), file) for statement in tree.body]
    remarks += list(filter(None, errors))[:1]
    return vars(module)


def find_class(names: dict[str, Any], remarks: list[str]) -> type:
    """Return the student's class. If part of it comes from another file, add a remark."""
    for cls in names.get("Number"), names.get("Value"):
        if isinstance(cls, type) and hasattr(cls, "backward"):
            origins = {base.__module__.split(".")[0] for base in cls.__mro__}
            for origin in sorted(origins - {MODULE, *sys.stdlib_module_names}):
                if origin in LIBRARIES:
                    raise UnmarkableError(f"The class comes from {origin}: write your own.")
                remarks.append(f"The class, or a base of it, is imported from {origin}.")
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
