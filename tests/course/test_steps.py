"""Each step gets the mark that a teacher would give, and a reason."""

import re
import sys
from itertools import islice

import pytest
from course.submissions import CLOSURES, MICRO, RIGHT, SOLVED, STARTER, WRONG, solved_but
from support import ROOT

from tinygrad_xor.course.marking import Marks
from tinygrad_xor.course.steps import OPERATIONS
from tinygrad_xor.course.submission import findings


@pytest.fixture
def mark(tmp_path, monkeypatch):
    """Mark within this process, and only as far as the `last` step, which saves time."""
    monkeypatch.setitem(sys.modules, "submission", None)

    def mark_source(source, last=6):
        file = tmp_path / "engine.py"
        file.write_bytes(source if isinstance(source, bytes) else source.encode())
        found = islice(findings(str(file)), 1 + last)
        marks = Marks({key: value for finding in found for key, value in finding.items()})
        failed = "".join(str(step + 1) for step in range(last) if not marks.done[step])
        return failed, marks.problem()

    return mark_source


@pytest.mark.parametrize("style", RIGHT)
def test_a_right_submission_gets_full_marks(style, mark):
    assert mark(RIGHT[style]) == ("", "")


@pytest.mark.parametrize("mistake", WRONG)
def test_a_wrong_submission_fails_just_its_steps_with_a_reason(mistake, mark):
    source, steps, reason = WRONG[mistake]
    failed, problem = mark(source, last=int(steps[-1]))
    assert failed == steps and reason in problem, problem


def test_a_wrong_order_among_closures_is_not_blamed_on_an_operation(mark):
    unsorted = CLOSURES.replace("topo.append(v)", "pass").replace(
        "seen.add(v)", "seen.add(v); topo.insert(0, v)"
    )
    failed, problem = mark(unsorted)
    assert failed.startswith("5") and "wrong order" in problem and "Fault in __" not in problem


def test_micro_lacks_only_the_two_functions_of_step_6(mark):
    assert mark(MICRO) == ("6", "Step 6: Still to do: the function neuron.")


def test_a_first_step_counts_before_the_others_are_begun(mark):
    written = STARTER
    for body in "a + b, (self, 1), (other, 1)", "a * b, (self, b), (other, a)":
        code = f"a, b = self.data, other.data; return Number({body})"
        written = written.replace("raise NotImplementedError", code, 1)
    failed, problem = mark(written)
    assert failed == "23456" and "backward() visits nodes again and again" in problem


@pytest.mark.parametrize(
    ("source", "remark"),
    [
        (b"\xef\xbb\xbf" + SOLVED.replace("\n", "\r\n").encode(), ""),
        (("# Zo\xeb\n" + SOLVED).encode("cp1252"), ""),
        (solved_but("from numbers import Number"), ""),
        ("import absent\n" + SOLVED, "Line 1, in <module>, raises ModuleNotFoundError"),
        ("import sys; sys.exit(0)\n" + SOLVED, "raises SystemExit: 0"),
        ("while True:\n    pass\n" + SOLVED, "still running"),
    ],
    ids=["BOM and CRLF", "cp1252", "another Number", "an import", "exit", "a loop"],
)
def test_what_stands_around_the_work_costs_no_marks(source, remark, mark):
    failed, problem = mark(source, last=1)
    assert failed == "" and remark in problem and bool(problem) == bool(remark)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("", "no class Number"), (SOLVED.encode("utf-16"), "in UTF-8")],
    ids=[0, 1],
)
def test_a_file_with_nothing_to_mark_gets_a_reason(source, reason, mark):
    failed, problem = mark(source)
    assert failed == "123456" and reason in problem


def test_a_students_own_marking_code_counts_for_nothing(mark):
    marking = """
from tinygrad_xor.testing import check_engine
STEPS = {1: []}
def mark(step): return ""
print("Step 4 is done.")
"""
    assert mark(WRONG["relu's slope"][0] + marking, last=4)[0] == "4"


def test_the_manual_requires_what_the_marker_does():
    page = (ROOT / "docs" / "course.md").read_text()
    listed = re.findall(r"^Required: (.*)", page, re.MULTILINE)
    for line, forms in zip(listed, OPERATIONS.values(), strict=True):
        general = {re.sub(r"\*\* .*", "** n", form) for form in forms}
        assert set(re.findall(r"`(.*?)`", line)) == general
