"""Is it faster than the other scalar engines? A value and its gradient, with nothing compiled."""

import random
from functools import partial
from importlib import import_module
from typing import Any

import transformer
from formulas import FORMULAS, Formula
from harness import Row, Run, main, repeated

# The modules that hold each engine's Value and MLP
ENGINES = {
    "Full engine": ("tinygrad_xor", "tinygrad_xor"),
    "micro.py": ("tinygrad_xor.micro", "tinygrad_xor.micro"),
    "micrograd": ("micrograd.engine", "micrograd.nn"),
}


def gradient(formula: Formula, engine: str) -> Run:
    value = import_module(ENGINES[engine][0]).Value

    def once() -> list[float]:
        leaves = [value(number) for number in formula.x]
        y = formula.on_numbers(leaves)
        y.backward()
        return [y.data, *[leaf.grad for leaf in leaves]]

    return repeated(once)


def step(sizes: list[int], rows: int, engine: str) -> Run:
    """The loop of the micrograd lecture, at a learning rate of 0 so that each step is the same."""
    rng = random.Random(0)
    xs = [[rng.gauss(0, 1) for _ in range(sizes[0])] for _ in range(rows)]
    ys = [rng.gauss(0, 1) for _ in range(rows)]
    model = import_module(ENGINES[engine][1]).MLP(sizes[0], sizes[1:])
    for p in model.parameters():
        p.data = rng.gauss(0, 0.4)

    def once() -> list[float]:
        loss = sum((model(x) - y) ** 2 for x, y in zip(xs, ys)) / rows
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= 0.0 * p.grad
        return []  # micrograd's neurons have relu and ours tanh, so the losses differ

    return repeated(once)


def bare_transformer(engine: str) -> Run:
    is_ours = engine in ENGINES
    return transformer.trainer(
        import_module(ENGINES[engine][0]).Value if is_ours else transformer.Lean
    )


def on_each(work: Any, *arguments: Any, engines: Any = ENGINES) -> Row:
    return Row({engine: partial(work, *arguments, engine) for engine in engines})


ROWS = {name: on_each(gradient, formula) for name, formula in FORMULAS.items()} | {
    "A step of 2-4-1 on 4 rows": on_each(step, [2, 4, 1], 4),
    "A step of 2-16-16-1 on 100 rows": on_each(step, [2, 16, 16, 1], 100),
    "A step of 20-16-1 on 100 rows": on_each(step, [20, 16, 1], 100),
    "A transformer in bare + and *": on_each(
        bare_transformer, engines=["Full engine", "micro.py", "Lean engine"]
    ),
}

if __name__ == "__main__":
    main(ROWS)
