"""Telling an array from a number, without importing NumPy."""


def is_array(thing: object) -> bool:
    """Say whether this is an array of NumPy, PyTorch, JAX or pandas, and not a NumPy scalar."""
    is_sized = hasattr(thing, "__array__") and hasattr(thing, "__len__") and hasattr(thing, "shape")
    return is_sized and not isinstance(thing, str | bytes | type)
