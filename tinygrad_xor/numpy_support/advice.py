"""Notes for the errors that NumPy and SciPy raise in their own code, where we are never asked."""

import re
from traceback import walk_tb

FROM_A_PLAIN_ARRAY = r"(Cannot cast |loop of )?ufunc |'float' object has no"  # NumPy's messages
PLAIN_ARRAY = (
    "np.array([...]) and np.asarray(x) make plain arrays of objects, on which NumPy can do little. "
    "Keep x as it came, and put Values together with np.stack or np.block."
)
SCIPY = (
    "Most of SciPy's own code cannot run on Values. Use tinygrad_xor's logsumexp and softmax, "
    "which take axis=, and np.linalg for scipy.linalg. Write a density of scipy.stats as its "
    "formula, such as -z**2 / 2 - np.log(scale) - np.log(2 * np.pi) / 2 for norm.logpdf."
)


def add_advice(error: Exception) -> None:
    """If the error shows that a library met `Value`s that it cannot take, note the cure on it."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    if hasattr(error, "__notes__"):  # in nested derivatives, the inner one has been here
        return
    if any(module.startswith("scipy.") for module in modules):
        error.add_note(SCIPY)
    elif re.match(FROM_A_PLAIN_ARRAY, str(error)):
        error.add_note(PLAIN_ARRAY)
