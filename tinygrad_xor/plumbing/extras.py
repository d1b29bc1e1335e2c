"""Optional dependencies, imported on first use."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, from the extra tinygrad_xor[{extra}]: "
            f'run pip install ".[{extra}]" in the clone'
        ) from error
