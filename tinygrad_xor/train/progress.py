"""The progress bar of a long training run."""

import sys
import time
from math import inf
from typing import Any

from ..compiler import backends
from ..nn.history import History

SECONDS_BEFORE_BAR = 2.0
TIP = 'This run would be far faster with the extra tinygrad_xor[fast]: pip install ".[fast]"'


class Progress:
    """A tqdm bar, made only once it is due, so that a short run does not even import tqdm."""

    def __init__(self, wanted: bool | None, epochs: int, backend: str) -> None:
        self.epochs = epochs
        self.backend = backend  # the one that was asked for
        self.bar: Any = None
        if wanted is None:
            is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
            self.due = time.monotonic() + SECONDS_BEFORE_BAR if is_watched else inf
        else:
            self.due = -inf if wanted else inf

    def show(self, history: History) -> None:
        """Move the bar on to the history's last epoch."""
        if time.monotonic() < self.due:
            return
        if self.bar is None:
            from tqdm import tqdm

            numba_would_help = self.backend == "auto" and history.backend == "python"
            if numba_would_help and not backends.is_installed():
                tqdm.write(TIP, file=sys.stderr)
            self.bar = tqdm(total=self.epochs, initial=len(history) - 1, unit="epoch")
        self.bar.set_postfix_str(f"loss={history.loss[-1]:.4g}", refresh=False)
        self.bar.update(len(history) - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
