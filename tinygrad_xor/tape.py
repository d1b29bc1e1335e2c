"""What the engine notes down while `jit` traces a function. At all other times there is no tape."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from .engine import Value


class Tape:
    """Every operation of one run, used or not: an unused one can still raise."""

    def __init__(self, since: int) -> None:
        self.since = since  # the birth of the first traced Value
        self.nodes: list[Value] = []
        # Where in `nodes` each backward sweep began, and its gradients: for naming variables.
        self.sweeps: list[tuple[int, dict[Value, Any]]] = []
        # Set on any error. A function that carries on has caught it, which is a branch too.
        self.failed = False

    def refuse(self, action: str) -> NoReturn:
        """Stop a function whose course may depend on this run's numbers."""
        self.failed = True
        raise TypeError(
            f"jit cannot compile {action}: the compiled code would repeat this one run for every "
            "input. Use maximum, minimum or relu in place of a branch, and grad in place of "
            "backward(), or call the function without jit."
        )


# A context variable, so that a trace in one thread is unseen by the others.
active_tape: ContextVar[Tape | None] = ContextVar("active_tape", default=None)
current_tape = active_tape.get


def refuse_in_jit(action: str) -> None:
    """Guard an action that looks at, or changes, the numbers of this one run."""
    if tape := current_tape():
        tape.refuse(action)
