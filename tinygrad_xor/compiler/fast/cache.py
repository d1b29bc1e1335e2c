"""Compile each part of the interpreter once, and keep its machine code on disk.

Numba takes most of a second to load, even to read its own cache. So the machine code is kept as a
plain object file, which LLVM alone can load. The file starts with a digest of its contents and of
its source, so one that is stale or damaged is simply made again, in the same place.
"""

from __future__ import annotations

import math
import os
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ...plumbing.files import write_atomically
from ..program import NotCompiledError

DIGEST_BYTES = 32
HERE = Path(__file__).parent
WAIT = "tinygrad_xor: compiling parts of the Numba back end. This takes a few seconds"

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
TRIPLE = llvm.get_process_triple()
CPU = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = "" if CPU == "generic" else llvm.get_host_cpu_features().flatten()
FEATURES = os.environ.get("NUMBA_CPU_FEATURES", FEATURES)

_engines: list[Any] = []  # they own the loaded code


@cache
def address_of(part: str, name: str = "", *given: Any) -> int:
    """Return the address of a function of `interpreter.py`, or of one made from `given`."""
    place = _digest(HERE, TRIPLE, CPU, FEATURES, sys.implementation.cache_tag).hex()[:12]
    path = _folder() / f"{name or part}.{place}.o"
    source = _digest(_own_source(), llvmlite.__version__, *map(_fingerprint, given))
    with suppress(OSError):
        saved = path.read_bytes()
        digest, code = saved[:DIGEST_BYTES], saved[DIGEST_BYTES:]
        if digest == _digest(source, code):
            return _load(code)
    code, can_be_kept = _compile(part, name, given)
    with suppress(OSError):
        if can_be_kept:
            write_atomically(path, _digest(source, code) + code)
    return _load(code)


def _compile(part: str, name: str, given: tuple[Any, ...]) -> tuple[bytes, bool]:
    """Return the machine code of a part, and whether another process could load it."""
    _announce()
    from numba.core.errors import NumbaError

    from . import interpreter

    try:
        compiled = interpreter.compiled(part, given)
    except NumbaError as error:
        raise NotCompiledError(f"the Numba back end cannot run {name or part!r}") from error
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = "entry"
    needs = [x.name for x in module.functions if x.is_declaration]
    return _target().emit_object(module), all(map(_is_always_there, needs))


def _is_always_there(symbol: str) -> bool:
    """Say whether a function that the code calls is LLVM's own, or in the C library for maths.

    Any other, such as one of Numba's or of Intel's SVML, is there only while Numba is loaded. Code
    that needs one would crash a later process, so it is not kept.
    """
    return symbol.startswith("llvm.") or symbol in {*dir(math), "tgamma"}


def _load(code: bytes) -> int:
    """Make machine code ready to run, and return its address."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    _engines.append(engine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address("entry"))


def _target() -> Any:
    target = llvm.Target.from_triple(TRIPLE)
    return target.create_target_machine(CPU, FEATURES, opt=3, jit=True)


@cache
def _folder() -> Path:
    """Return the first folder for the cache that can be written, as Numba would choose it."""
    chosen = [Path(os.environ[key]) for key in ["NUMBA_CACHE_DIR"] if os.environ.get(key)]
    for folder in *chosen, HERE / "__pycache__", Path(os.path.expanduser("~/.cache/tinygrad_xor")):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return HERE / "__pycache__"


@cache
def _announce() -> None:
    is_kept = os.access(_folder(), os.W_OK)
    ending = "once" if is_kept else "and it cannot be kept: set NUMBA_CACHE_DIR"
    print(f"{WAIT}, {ending}.", file=sys.stderr)


@cache
def _own_source() -> bytes:
    return _digest(*[(HERE / f"{x}.py").read_bytes() for x in ("interpreter", "lanes", "layout")])


def _fingerprint(thing: Any) -> object:
    """Describe a function by its code, and by the functions and constants that this names."""
    if not isinstance(thing, FunctionType):
        return getattr(thing, "__name__", thing)
    code = thing.__code__
    named = [thing.__globals__.get(name) for name in code.co_names]
    named += [cell.cell_contents for cell in thing.__closure__ or ()]
    return code.co_code, code.co_consts, code.co_names, list(map(_fingerprint, named))


def _digest(*things: object) -> bytes:
    parts = [thing if type(thing) is bytes else repr(thing).encode() for thing in things]
    return sha256(b"\0".join(parts)).digest()
