"""Compile the interpreter once, and keep it on disk.

Numba's cache notices neither a change in another file nor damage to its own files, which hold
machine code. So the function's name carries a digest of all its sources, and a digest of the
cached files lies beside them.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite.binding import get_host_cpu_name

from ...operation import Op
from . import interpreter
from .lanes import OPTIONS

WAIT = "tinygrad_xor: compiling the Numba back end. This takes about 15 seconds"


@cache
def kernel(ops: tuple[Op, ...]) -> list[Any]:
    """Return the interpreter for these operations: `run`, `apply` and `shuffle`, compiled."""
    parts = [
        (interpreter.run, interpreter.RUN_SIGNATURE, numba.njit),
        (interpreter.arithmetic(ops), interpreter.APPLY_SIGNATURE, numba.cfunc),
        (interpreter.shuffle, "i8(i8[::1], i8, u4[::1])", numba.njit),
    ]
    return compile_once(digest_of_sources(ops), parts)


def compile_once(tag: str, parts: Sequence[tuple[Any, str, Any]]) -> list[Any]:
    """Compile each function, for its signature and with its decorator, or load it from the disk."""
    parts = [(_renamed(f, f"{f.__name__}_{tag}"), signature, how) for f, signature, how in parts]

    def build(is_cached: bool) -> list[Any]:
        return [how(signature, cache=is_cached, **OPTIONS)(f) for f, signature, how in parts]

    try:
        folder = Path(numba.njit(cache=True)(parts[0][0]).stats.cache_path)
        receipt = folder / f"{tag}.sha256"
        if receipt.exists() and receipt.read_bytes() == _digest(folder.glob(f"*_{tag}-*.nb?")):
            return build(is_cached=True)
        for path in folder.glob(f"*_{tag}-*.nb?"):
            path.unlink(missing_ok=True)
        print(f"{WAIT}, once.", file=sys.stderr)
        built = build(is_cached=True)
        with suppress(OSError):
            receipt.write_bytes(_digest(folder.glob(f"*_{tag}-*.nb?")))
        return built
    except (OSError, RuntimeError):  # there is no place for a cache, or it is full
        print(f"{WAIT}, and it cannot be kept: set NUMBA_CACHE_DIR.", file=sys.stderr)
        return build(is_cached=False)


def _renamed(function: Any, name: str) -> Any:
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = name
    return copy


def digest_of_sources(ops: tuple[Op, ...]) -> str:
    """Return a name that changes whenever the compiled interpreter would."""
    codes = [op.forward.__code__ for op in ops if isinstance(op.forward, FunctionType)]
    paths = {Path(code.co_filename) for code in codes} | set(Path(__file__).parent.glob("*.py"))
    table = [(op.name, op.symbol, len(op.partials), op.forward.__name__) for op in ops]
    facts = [
        numba.__version__,
        sys.version,
        get_host_cpu_name(),
        table,
        [(c.co_code, c.co_consts, c.co_names) for c in codes],
    ]
    sources = _digest(filter(Path.is_file, paths))
    return sha256(sources + repr(facts).encode()).hexdigest()[:16]


def _digest(paths: Iterable[Path]) -> bytes:
    return sha256(b"".join([sha256(path.read_bytes()).digest() for path in sorted(paths)])).digest()
