"""The marker as a teacher and a student run it."""

import csv
import os
import runpy
import select
import shutil
import signal
import subprocess
import sys

import pytest
from course.submissions import SOLVED, STARTER, WRONG, solved_but
from support import ROOT

from tinygrad_xor.course import marking
from tinygrad_xor.course.__main__ import find_files, main

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's file names and pipes")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_starter_is_written_once_and_says_where_to_begin(tmp_path):
    main(["--start", "engine.py"])
    assert (tmp_path / "engine.py").read_text() == STARTER
    with pytest.raises(SystemExit, match=r"Step 1 is not done yet.\n +Still to do: a \+ b"):
        runpy.run_path("engine.py", run_name="__main__")
    (tmp_path / "engine.py").write_text("my work")
    with pytest.raises(SystemExit):
        main(["--start", "engine.py"])
    assert (tmp_path / "engine.py").read_text() == "my work"


def test_a_finished_file_marks_itself_once_even_with_no_guard(tmp_path, capsys):
    last_lines = STARTER.split('"__main__":')[1].replace("    ", "")
    (tmp_path / "engine.py").write_text(SOLVED + last_lines)
    runpy.run_path("engine.py")
    *steps, last = capsys.readouterr().out.splitlines()
    assert steps == [f"Step {step} is done." for step in range(1, 7)]
    assert last.startswith("Your engine has learned XOR: [0.0")


@posix_only
def test_a_folder_gets_a_table_and_a_spreadsheet(tmp_path, capfd):
    files = {
        "=1+1, Zoë\n.py": WRONG["no sort"][0],
        "Bo/random.py": "print('noise'); open('litter', 'w'); input()\n" + WRONG["relu's slope"][0],
        "crash.PY": solved_but("import os; Value.__neg__ = lambda a: os._exit(0)"),
        "._crash.py": "",
        "essay.pdf": "",
    }
    (tmp_path / "class" / "Bo").mkdir(parents=True)
    for name, source in files.items():
        (tmp_path / "class" / name).write_text(source)
    before = set(tmp_path.rglob("*"))
    main(["class", "--csv", "marks.csv"])
    assert set(tmp_path.rglob("*")) - before == {tmp_path / "marks.csv"}
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["file", *"123456", "problem"]
    assert [(name, "".join(done)) for name, *done, _ in rows] == [
        ("'=1+1, Zoë\\n.py", "111101"),
        ("Bo/random.py", "111011"),
        ("crash.PY", "110000"),
    ]
    assert "EOFError" in rows[1][-1] and "ended Python, in step 3" in rows[2][-1]
    out, err = capfd.readouterr()
    assert "1 1 1 0 1 1" in out and len(out.splitlines()) == 4 and "noise" not in out + err
    assert "essay.pdf" in err and "3/3" in err


@posix_only
def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "class").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "engine.py").touch()
    (tmp_path / "class" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "class")
    assert list(find_files([tmp_path / "class"])) == ["linked/engine.py"]


@posix_only
def test_what_is_installed_beside_us_does_not_hide_the_standard_library(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    site.mkdir()
    (site / "tinygrad_xor").symlink_to(ROOT / "tinygrad_xor")
    (site / "enum.py").write_text("raise SystemExit")
    monkeypatch.setattr(marking, "__file__", str(site / "tinygrad_xor" / "course" / "marking.py"))
    (tmp_path / "engine.py").write_text(STARTER)
    [marks] = marking.mark_files([tmp_path / "engine.py"])
    assert marks.problem().startswith("Step 1: Still to do")


@posix_only
@pytest.mark.parametrize("is_interrupted", [False, True])
def test_no_process_outlives_the_marker(is_interrupted, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")  # it ends when the last process that holds it does
    script = f"exec > '{pipe}'; echo started; {shutil.which('sleep')} 60"
    (tmp_path / "slow.py").write_text(f"import os; os.system({script!r})")
    seconds = "50" if is_interrupted else "2"
    command = [sys.executable, "-m", "tinygrad_xor.course", tmp_path / "slow.py"]
    with (
        subprocess.Popen([*command, "--seconds", seconds], cwd=ROOT, stdout=subprocess.PIPE) as run,
        open(pipe, "rb", buffering=0) as held,
    ):
        assert held.readline() == b"started\n"
        if is_interrupted:
            run.send_signal(signal.SIGTERM)
        out, _ = run.communicate(timeout=30)
        assert select.select([held], [], [], 10)[0] and held.read() == b""
    assert (b"stopped after 2 seconds" in out) != is_interrupted


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give either"),
        (["absent"], "no file or folder absent"),
        (["."], "no .py file"),
        (["--csv", "ada.py", "bo.py"], "ends in .csv"),
        ([".", "--seconds", "0"], "1 or more"),
        (["--start", "numbers.py"], "would hide"),
    ],
)
def test_a_bad_command_is_explained(arguments, message, capsys, tmp_path):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err and list(tmp_path.iterdir()) == []
