"""Each step of the course can be done, and explains a typical mistake."""

import ast
import re
import runpy

import pytest
from support import ROOT

STARTER = ROOT / "course" / "starter.py"
SOLUTION = (ROOT / "tests" / "course" / "solution.py").read_text()
WRITTEN_IN = {
    1: "__add__ __mul__",
    2: "as_number __radd__ __rmul__",
    3: "__neg__ __sub__ __rsub__ __truediv__ __rtruediv__ __pow__",
    4: "exp tanh relu",
    5: "backward",
    6: "neuron descend __iadd__",
}
IN_PLACE = """    def __iadd__(self, other):
        self.data += other.data
        self.edges += ((other, 1.0),)
        return self

    # Step 5"""


def starter_after(step, solution=SOLUTION):
    """Return the starter's names, with the solution's functions for the steps so far."""
    scope = {"__name__": "starter"}
    exec(compile(STARTER.read_text(), STARTER, "exec"), scope)
    if step == 1:
        solution = solution.replace("other = as_number(other)", "pass")
    names = " ".join(WRITTEN_IN[done] for done in range(1, step + 1)).split()
    for node in ast.walk(ast.parse(solution)):
        if isinstance(node, ast.FunctionDef) and node.name in names:
            exec(ast.unparse(node), scope)
            if node.args.args[0].arg == "self":
                setattr(scope["Number"], node.name, scope.pop(node.name))
    return scope


def test_the_untouched_starter_says_where_to_begin():
    with pytest.raises(SystemExit, match=r"Step 1 is not done yet(?s:.*)__add__(?s:.*)required"):
        runpy.run_path(str(STARTER), run_name="__main__")


@pytest.mark.parametrize("step", WRITTEN_IN)
def test_the_solution_passes_its_step(step):
    assert starter_after(step)["mark"](step) == ""


def test_the_steps_with_no_new_operation_are_not_done_before_their_time():
    assert "depth is limited" in starter_after(4)["mark"](5)
    assert "still to be written" in starter_after(5)["mark"](6)


@pytest.mark.parametrize(
    ("step", "right", "wrong", "advice"),
    [
        (1, "(self, other.data), (other, self.data)", "(self, self.data), (other, other.data)",
         "__mul__.*local derivative is wrong"),
        (2, "def __rmul__", "def __mulr__", "__rmul__.*required"),
        (3, "other + -self", "self - other", "__rsub__.*operands are swapped"),
        (4, "1 - out**2", "1 - self.data**2", "tanh.*local derivative is wrong"),
        (5, "nodes.sort(key=lambda node: node.born, reverse=True)", "", "backward.*wrong order"),
        (6, "    # Step 5", IN_PLACE, "__iadd__.*changes a node that the graph still needs"),
        (6, "parameter.grad = 0.0", "pass", "set each .grad to 0"),
    ],
)  # fmt: skip
def test_a_typical_mistake_is_explained(step, right, wrong, advice):
    assert SOLUTION.count(right) == 1
    problem = starter_after(step, SOLUTION.replace(right, wrong))["mark"](step)
    assert re.search(advice, problem, re.DOTALL), problem


def test_the_page_requires_what_the_starter_does():
    page = (ROOT / "docs" / "course.md").read_text()
    listed = re.findall(r"^## Step (\d).*?^Required: (.*?)$", page, re.DOTALL | re.MULTILINE)
    required = {int(step): re.findall(r"`(.*?)`", names) for step, names in listed}
    assert required == starter_after(0)["STEPS"]
