"""The progress bar of a long training run."""

import sys
import time
from math import inf
from typing import Any

from .steps import Stepper

SECONDS_BEFORE_BAR = 2.0


class Progress:
    """A tqdm bar, made only once it is due, so that a short run does not even import tqdm."""

    def __init__(self, wanted: bool | None, epochs: int) -> None:
        self.epochs = epochs
        self.bar: Any = None
        if wanted is None:
            is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
            self.due = time.monotonic() + SECONDS_BEFORE_BAR if is_watched else inf
        else:
            self.due = -inf if wanted else inf

    def show(self, losses: list[float], stepper: Stepper) -> None:
        if time.monotonic() < self.due:
            return
        if self.bar is None:
            from tqdm import tqdm

            if tip := stepper.tip():
                tqdm.write(tip, file=sys.stderr)
            self.bar = tqdm(total=self.epochs, initial=len(losses) - 1, unit="epoch")
        self.bar.set_postfix_str(f"loss={losses[-1]:.4g}", refresh=False)
        self.bar.update(len(losses) - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
