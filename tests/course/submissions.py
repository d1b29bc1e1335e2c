"""Made-up submissions, with the marks that a teacher would give. The marks are model-labelled."""

from pathlib import Path

from tinygrad_xor import micro
from tinygrad_xor.course import starter

STARTER = Path(starter.__file__).read_text()
MICRO = Path(micro.__file__).read_text()
NETWORK = """
def neuron(weights, bias, inputs):
    total = bias
    for weight, x in zip(weights, inputs):
        total += weight * x
    return total.tanh()
def descend(loss, parameters, rate):
    for p in parameters: p.grad = 0.0
    loss.backward()
    for p in parameters: p.data -= rate * p.grad
"""
SOLVED = MICRO + NETWORK


def solved_but(code):
    return f"{SOLVED}\n{code}\n"


def method(name, body, arguments="a, b"):
    """Return the solution with one method replaced."""
    return solved_but(f"def changed({arguments}):\n    {body}\nValue.{name} = changed")


def backward(body):
    return method("backward", body.strip(), "self")


def neuron(body):
    return solved_but(f"def neuron(ws, b, xs):\n    {body}")


def descend(*lines):
    return solved_but("def descend(loss, ps, rate):\n    " + "\n    ".join(lines))


def rounded_tanh(decimals):
    body = f"t = round(math.tanh(a.data), {decimals}); return Value(t, (a, 1 - t * t))"
    return method("tanh", body, "a")


EVERY_PATH = """
    stack = [(self, 1.0)]
    while stack:
        node, product = stack.pop()
        node.grad += product
        stack += [(source, product * slope) for source, slope in node.edges]
"""
LEVEL_BY_LEVEL = """
    level = {self: 1.0}
    while level:
        below = {}
        for node, share in level.items():
            node.grad += share
            for source, slope in node.edges:
                below[source] = below.get(source, 0) + share * slope
        level = below
"""
UNSORTED = """
    nodes, self.grad = [self], 1.0
    for node in nodes:
        for source, slope in node.edges:
            source.grad += slope * node.grad
            if source not in nodes: nodes.append(source)
"""
RECURSIVE = """
    order, self.grad = {}, 1.0
    def visit(node):
        if node not in order:
            for source, _ in node.edges: visit(source)
            order[node] = None
    visit(self)
    for node in reversed(order):
        for source, slope in node.edges: source.grad += slope * node.grad
"""
HEAP = """
    import heapq
    heap, seen, self.grad = [(-self.born, self)], {self}, 1.0
    while heap:
        _, node = heapq.heappop(heap)
        for source, slope in node.edges:
            source.grad += slope * node.grad
            if source not in seen:
                seen.add(source)
                heapq.heappush(heap, (-source.born, source))
"""
COUNT_USERS = """
    users, stack = {self: 0}, [self]
    while stack:
        for source, _ in stack.pop().edges:
            if source not in users: stack.append(source)
            users[source] = users.get(source, 0) + 1
    ready, self.grad = [self], 1
    while ready:
        node = ready.pop()
        for source, slope in node.edges:
            source.grad += slope * node.grad
            users[source] -= 1
            if not users[source]: ready.append(source)
"""
# The rest of a class Number that has +, * and **.
DERIVED = """
    def __radd__(a, b): return a + b
    def __rmul__(a, b): return a * b
    def __neg__(a): return a * -1
    def __sub__(a, b): return a + -b
    def __rsub__(a, b): return b + -a
    def __truediv__(a, b): return a * b ** -1
    def __rtruediv__(a, b): return b * a ** -1
def wrap(x): return x if isinstance(x, Number) else Number(x)
"""
OPERATIONS = f"""
    def __add__(a, b): b = wrap(b); return node(a.data + b.data, (a, 1), (b, 1))
    def __mul__(a, b): b = wrap(b); return node(a.data * b.data, (a, b.data), (b, a.data))
    def __pow__(a, n): return node(a.data ** n, (a, n * a.data ** (n - 1)))
    def exp(a): return node(math.exp(a.data), (a, math.exp(a.data)))
    def tanh(a): return node(math.tanh(a.data), (a, 1 / math.cosh(a.data) ** 2))
    def relu(a): return node(max(0, a.data), (a, a.data >= 0))
{DERIVED}{NETWORK}"""
FILLED_IN = STARTER.replace(
    "\n\n# Step 6: a network", OPERATIONS + "node = Number\n'''"
).replace("if __name__", f"'''\ndef backward(self):{HEAP}Number.backward = backward\nif __name__")  # fmt: skip
CLOSURES = f"""import math
def node(data, *pairs):
    out = Number(data, [child for child, _ in pairs])
    def _backward():
        for child, slope in pairs: child.grad += slope * out.grad
    out._backward = _backward
    return out
class Number:
    __slots__ = "data", "grad", "_prev", "_backward"
    def __init__(self, data, children=()):
        self.data, self.grad, self._prev, self._backward = data, 0, set(children), lambda: None
    def backward(self):
        topo, seen, stack, self.grad = [], set(), [(self, False)], 1
        while stack:
            v, is_finished = stack.pop()
            if is_finished: topo.append(v)
            elif v not in seen:
                seen.add(v)
                stack += [(v, True)] + [(child, False) for child in v._prev]
        for v in reversed(topo): v._backward()
{OPERATIONS}"""
DATACLASS = f"""from __future__ import annotations
import dataclasses, math
def node(data, *edges): return Number(data, edges)
def backward(self: Number):{COUNT_USERS}
@dataclasses.dataclass(eq=False)
class Number:
    data: float
    edges: tuple[tuple[Number, float], ...] = ()
    grad: float = 0.0
    backward = backward
{OPERATIONS}"""
LAZY_SLOPES = f"""import graphlib, math
def node(data, *pairs): return Number(data, *[(x, lambda g, k=k: g * k) for x, k in pairs])
class Number:
    def __init__(self, data, *edges): self.data, self.grad, self.edges = data, 0.0, edges
    def backward(self):
        graph, stack, self.grad = {{}}, [self], 1.0
        while stack:
            if (v := stack.pop()) not in graph:
                graph[v] = [x for x, _ in v.edges]
                stack += graph[v]
        for v in reversed(list(graphlib.TopologicalSorter(graph).static_order())):
            for x, pull in v.edges: x.grad += pull(v.grad)
{OPERATIONS}"""
BY_VALUE = """
{0}.__eq__ = lambda a, b: a.data == b.data
{0}.__hash__ = lambda a: hash(a.data)
"""

RIGHT = {
    "micro": SOLVED,
    "the starter, with a heap": FILLED_IN,
    "closures and slots": CLOSURES,
    "a dataclass that counts users": DATACLASS,
    "slopes as functions, and graphlib": LAZY_SLOPES,
    "float32": "import numpy\n" + CLOSURES.replace("= data, 0,", "= numpy.float32(data), 0,"),
    "tanh built from exp": method("tanh", "e = (2 * a).exp(); return (e - 1) / (e + 1)", "a"),
    "a list for seen": backward(HEAP.replace("{self}", "[self]").replace(".add(", ".append(")),
    "a neuron from sum": neuron("return (sum(w * xs[i] for i, w in enumerate(ws)) + b).tanh()"),
    **{f"tanh to {decimals} decimals": rounded_tanh(decimals) for decimals in range(8, 16)},
    "all to 6 decimals": CLOSURES.replace("= data, 0,", "= round(data, 6), 0,"),
    "all to 8 decimals, and a tanh that magnifies it": (
        CLOSURES.replace("= data, 0,", "= round(data, 8), 0,")
        + "Number.tanh = lambda a: (a.exp() - (-a).exp()) / (a.exp() + (-a).exp())"),
    "zeroes after the step, and prints": descend(
        "loss.backward(); print(loss)", "for p in ps: p.data, p.grad = p.data - rate * p.grad, 0"
    ),
}  # fmt: skip

# The source, the steps that it fails, and a part of the reason.
WRONG = {
    "untouched": (STARTER, "123456", "Still to do: a + b"),
    "a syntax error": (solved_but("def neuron(w, b, x)"), "123456", "expected ':'"),
    "borrowed": ("from tinygrad_xor import Value as Number" + NETWORK, "123456", "your own"),
    "mul's slopes swapped": (
        method("__mul__", "b = as_value(b); return Value(a.data * b.data, (a, a.data), (b, b.data))"),
        "126", "formula for the slope is wrong"),
    "add forgets an edge": (
        method("__add__", "b = as_value(b); return Value(a.data + b.data, (a, 1))"),
        "126", "b.grad should be 1"),
    "no plain numbers": (
        method("__add__", "return Value(a.data + b.data, (a, 1), (b, 1))") + "Value.__radd__ = changed",
        "2", "no attribute 'data'"),
    "no rmul": (solved_but("del Value.__rmul__"), "2", "3 * a"),
    "wraps only ints": (
        solved_but("as_value = lambda x: Value(x) if isinstance(x, int) else x"), "23", "an int or a float"),
    "0 is taken for no operand": (method("__radd__", "return a + b if b else None"), "2", "0 + a"),
    "radd calls itself": (method("__radd__", "return b + a"), "2", "calls itself"),
    "rsub swapped": (method("__rsub__", "return a - b"), "3", "operands are swapped"),
    "rtruediv swapped": (method("__rtruediv__", "return a / b"), "3", "operands are swapped"),
    "a power is a square": (
        method("__pow__", "return Value(a.data ** b, (a, b * a.data))"), "3", "a ** 3"),
    "a power's slope divides": (
        method("__pow__", "y = a.data ** b; return Value(y, (a, b * y / a.data))"), "3", "may be 0"),
    "neg in place": (method("__neg__", "a.data = -a.data; return a", "a"), "3", "__neg__"),
    "relu's slope": (method("relu", "return Value(max(a.data, 0), (a, 1))", "a"), "4", "relu"),
    "relu capped at 6": (
        method("relu", "return Value(min(max(a.data, 0), 6), (a, 0 < a.data < 6))", "a"),
        "4", "should be 1000, but is 6"),
    "exp capped": (
        method("exp", "e = math.exp(min(a.data, 6)); return Value(e, (a, e))", "a"), "4", "Value(9.0)"),
    "relu is None at 0": (
        method("relu", "return a if a.data > 0 else a * 0 if a.data < 0 else None", "a"),
        "4", "a = Value(0.0); y = a.relu()"),
    "relu's closure divides by 0": (
        CLOSURES + "def relu(a):\n    y = node(max(0, a.data), (a, 0))\n"
        "    def back(): a.grad += y.data / a.data * y.grad\n"
        "    y._backward = back; return y\nNumber.relu = relu",
        "4", "ZeroDivisionError"),
    "tanh to 4 decimals": (rounded_tanh(4), "46", "value is wrong"),
    "exp returns a float": (method("exp", "return math.exp(a.data)", "a"), "4", "or a plain number"),
    "tanh's slope": (
        method("tanh", "return Value(math.tanh(a.data), (a, 1 - a.data ** 2))", "a"),
        "46", "Fault in tanh"),
    "a stack of every path": (backward(EVERY_PATH), "5", "again and again"),
    "level by level": (backward(LEVEL_BY_LEVEL), "5", "again and again"),
    "no sort": (backward(UNSORTED), "5", "wrong order"),
    "recursion": (backward(RECURSIVE), "5", "RecursionError"),
    "no seed": (backward(HEAP.replace(", 1.0", ", 0.0")), "5", "set the result's grad to 1"),
    "= for +=": (backward(HEAP.replace("grad +=", "grad =")), "5", "Fault in backward()"),
    "never pops": (backward(HEAP.replace("heapq.heappop(heap)", "heap[0]")), "5", "never ends"),
    "equal by value": (solved_but(BY_VALUE.format("Value")), "5", "do not define __eq__"),
    "closures, equal by value": (CLOSURES + BY_VALUE.format("Number"), "1", "do not define __eq__"),
    "gives up at a depth": (
        backward(HEAP.replace("while heap", "while heap and len(seen) < 1000")), "5", "comes out wrong"),
    "remembers old graphs": (
        backward(HEAP.replace("source.grad +=", "if not hasattr(source, 'old'): source.grad +=")
                 + "    for node in seen: node.old = True"),
        "5", "keep nothing from its last call"),
    "no bias": (neuron("return sum(w * x for w, x in zip(ws, xs)).tanh()"), "6", "must hold the bias"),
    "bias outside": (neuron("return sum(w * x for w, x in zip(ws, xs)).tanh() + b"), "6", "tanh(bias"),
    "relu for tanh": (neuron("return sum((w * x for w, x in zip(ws, xs)), b).relu()"), "6", "tanh(bias"),
    "inputs cut off": (
        neuron("return sum((w * as_value(x).data for w, x in zip(ws, xs)), b).tanh()"),
        "6", "wrong gradients"),
    "an endless neuron": (neuron("while ws: w, x = ws[0], xs[0]"), "6", "in neuron"),
    "+= in place": (
        method("__iadd__", "a.data += b.data; a.edges += ((b, 1.0),); return a"), "6", "__iadd__"),
    "no zeroing": (
        descend("loss.backward()", "for p in ps: p.data -= rate * p.grad"), "6", ".grad to 0"),
    "moves every input": (
        descend("ps = [*ps, loss.edges[1][0]]", "for p in ps: p.grad = 0", "loss.backward()",
                "for p in ps: p.data -= rate * p.grad"), "6", "should move x, y and c"),
    "new parameters": (
        descend("loss.backward()", "for p in ps: p = p - rate * p.grad"), "6", "each .data"),
}  # fmt: skip
