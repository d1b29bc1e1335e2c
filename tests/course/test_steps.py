"""Each step gets the mark that a teacher would give, and a reason."""

import re
import sys

import pytest
from course.submissions import CLOSURES, MICRO, RIGHT, SOLVED, STARTER, WRONG, solved_but
from support import ROOT

from tinygrad_xor.course import submission
from tinygrad_xor.course.marking import Marks
from tinygrad_xor.course.steps import OPERATIONS


@pytest.fixture
def mark(tmp_path, monkeypatch):
    """Mark within this process, and only the given steps, which saves time."""
    monkeypatch.setitem(sys.modules, "submission", None)

    def mark_source(source, steps="123456"):
        file = tmp_path / "engine.py"
        file.write_bytes(source if isinstance(source, bytes) else source.encode())
        monkeypatch.setattr(submission, "STEPS", steps)
        found = submission.findings(str(file))
        marks = Marks({key: value for finding in found for key, value in finding.items()})
        failed = "".join(step for step in steps if not marks.done[int(step) - 1])
        return failed, marks.problem()

    return mark_source


@pytest.mark.parametrize("style", RIGHT)
def test_a_right_submission_gets_full_marks(style, mark):
    assert mark(RIGHT[style]) == ("", "")


@pytest.mark.parametrize("mistake", WRONG)
def test_a_wrong_submission_fails_just_its_steps_with_a_reason(mistake, mark):
    source, steps, reason = WRONG[mistake]
    so_far = "123456"[: int(steps[-1])]
    failed, problem = mark(source, "16" if steps == "6" else so_far)  # whose engine is micro.py
    assert failed == steps and reason in problem, problem


def test_a_wrong_order_among_closures_is_not_blamed_on_an_operation(mark):
    unsorted = CLOSURES.replace("topo.append(v)", "pass").replace(
        "seen.add(v)", "seen.add(v); topo.insert(0, v)"
    )
    failed, problem = mark(unsorted)
    assert failed == "5" and "wrong order" in problem and "Fault in __" not in problem


def test_what_is_built_on_a_fault_points_back_to_its_step(mark):
    failed, problem = mark(CLOSURES.replace("(a, b.data), (b, a.data)", "(a, a.data), (b, b.data)"))
    first, *later = problem.split(" | ")
    assert failed == "1236" and "Fault in __mul__" in first and len(later) == 3
    for reason in later:
        assert "This calls __mul__, which fails step 1" in reason and "Fault in" not in reason


def test_a_written_operation_that_an_earlier_fault_stops_is_not_called_unwritten(mark):
    only_ints = "b = wrap(b) if isinstance(b, int) else b; return node(a.data * b.data"
    source = CLOSURES.replace("b = wrap(b); return node(a.data * b.data", only_ints)
    failed, problem = mark(source, "123")
    assert failed == "23" and "Still to do" not in problem
    assert re.search(r"y = a / 3; [^;]* This calls __mul__, which fails step 2", problem)


def test_an_order_that_is_left_to_chance_is_named_as_the_cause(mark):
    source = MICRO.replace("next(clock)", "0") + "Value.__sub__ = lambda a, b: a + -b"
    failed, problem = mark(source, "135")
    assert failed == "5" and "wrong order" in problem


def test_a_class_from_another_file_is_marked_with_a_remark(mark, tmp_path, monkeypatch):
    (tmp_path / "a_copy.py").write_text(MICRO)
    monkeypatch.syspath_prepend(tmp_path)
    found = mark("import a_copy\nclass Number(a_copy.Value): pass", "1")
    del sys.modules["a_copy"]
    assert found == ("", "The class, or a base of it, is imported from a_copy.")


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
        (f"# coding: latin-1\n{SOLVED}gr\xf6\xdfe = 1".encode("latin-1"), ""),
        ("\ufeff%matplotlib inline\n" + SOLVED, "Line 1 is a notebook's command"),
        ("if 1:\n    !pip install it's\n" + SOLVED, "Line 2 is a notebook's command"),
        (solved_but("assert (7\n% 4\n!= 0)"), ""),
        (solved_but("from numbers import Number"), ""),
        ("import absent\n" + SOLVED, "Line 1, in <module>, raises ModuleNotFoundError"),
        ("import sys; sys.exit(0)\n" + SOLVED, "raises SystemExit: 0"),
        ("while True: pass\n" + SOLVED, "still running"),
    ],
    ids=[
        *["BOM and CRLF", "Latin-1", "a magic", "a shell command", "operators that look like them"],
        *["another Number", "an import", "exit", "a loop"],
    ],
)
def test_what_stands_around_the_work_costs_no_marks(source, remark, mark):
    failed, problem = mark(source, "1")
    assert failed == "" and remark in problem and bool(problem) == bool(remark)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("", "no class Number"), (SOLVED.encode("utf-16"), "in UTF-8"), ("# coding: x", "encoding")],
    ids=["empty", "UTF-16", "an unknown encoding"],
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
    assert mark(WRONG["relu's slope"][0] + marking, "1234")[0] == "4"


def test_the_manual_requires_what_the_marker_does():
    page = (ROOT / "docs" / "course.md").read_text()
    listed = re.findall(r"^Required: (.*)", page, re.MULTILINE)
    for line, step in zip(listed, [1, 2, 3, 4], strict=True):
        general = {re.sub(r"\*\* .*", "** n", form) for form in OPERATIONS[step]}
        assert set(re.findall(r"`(.*?)`", line)) == general


def test_the_students_page_and_the_starter_lead_to_no_answers():
    for text in (ROOT / "docs" / "course.md").read_text(), STARTER:
        assert not re.search(r"\]\(|micro|`tinygrad_xor`|teaching\.md", text)
