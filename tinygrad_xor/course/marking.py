"""Mark files, each in a process of its own, with a time limit and with its output held back."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

from tqdm import tqdm

from ..viz.text import visible
from . import STEPS

SECONDS = 10  # for loading a file, and for each step
IN_MARKER = "TINYGRAD_XOR_MARKING"  # a variable that is set while a file is being marked
MOST_AT_ONCE = 4  # files, since on a crowded machine a right one could run out of time
GLANCE = 0.02  # seconds between two looks at a running file


class Marks:
    """What one file has earned, from the `findings` of `submission.py`.

    Under the number of each step they hold what is wrong with it, which is "" if it is done, and
    None if the file had nothing to mark. A step that was never reached is absent.
    """

    def __init__(self, findings: dict[str, Any]) -> None:
        self.done = [findings.get(step) == "" for step in STEPS]
        self.reasons = {step: findings[step] for step in STEPS if findings.get(step)}
        self.remarks: list[str] = findings.get("remarks", [])
        self.outputs = findings.get("outputs")

    def problem(self) -> str:
        """Return all that is wrong, on one line."""
        reasons = [f"Step {step}: {reason}" for step, reason in self.reasons.items()]
        unbroken = [" ".join(text.split()) for text in self.remarks + reasons]
        return " | ".join(map(visible, unbroken))

    def text(self, most_reasons: int = len(STEPS)) -> str:
        """Return the whole report, with the reasons for the first few steps that are not done."""
        reasons = dict(list(self.reasons.items())[:most_reasons])
        lines = list(self.remarks)
        for step, is_done in zip(STEPS, self.done):
            lines.append(f"Step {step} is done." if is_done else f"Step {step} is not done yet.")
            lines += textwrap.indent(reasons.get(step, ""), "    ").splitlines()
        if all(self.done):
            lines.append(f"Your engine has learned XOR: {self.outputs}")
        return "\n".join(map(visible, lines))


def mark_my_work(file: str) -> None:
    """Print a file's marks, and exit with an error unless all its steps are done."""
    if IN_MARKER in os.environ:
        return  # a file that calls this as it loads would start one marker after another
    [marks] = mark_files([Path(file)])
    if not all(marks.done):
        raise SystemExit(marks.text(most_reasons=1))  # a student mends one step at a time
    print(marks.text())


def mark_files(files: list[Path], seconds: float = SECONDS) -> list[Marks]:
    """Mark a few files at a time, with a progress bar if there are several."""
    stop = Event()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_AT_ONCE)) as pool:
        try:
            marks = pool.map(lambda file: mark_file(file, seconds, stop), files)
            return list(tqdm(marks, total=len(files), unit="file", disable=len(files) == 1))
        finally:
            stop.set()  # after Ctrl-C, end the processes that are running


def mark_file(file: Path, seconds: float, stop: Event) -> Marks:
    """Run `submission.py` on a file, in an empty folder, and read what it has found."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        results = Path(folder, "findings")
        results.touch()
        # We keep the time below. But if we are killed, the process must still end by itself.
        lifetime = seconds * (len(STEPS) + 2)  # for loading, for each step, and one to spare
        command = [sys.executable, "-B", "-m", f"{__package__}.submission"]
        process = subprocess.Popen(
            [*command, file.absolute(), results, str(lifetime)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=environment(),
            start_new_session=True,
        )
        size = 0
        deadline = time.monotonic() + seconds
        while process.poll() is None and time.monotonic() < deadline and not stop.wait(GLANCE):
            if results.stat().st_size > size:  # another step has begun
                size = results.stat().st_size
                deadline = time.monotonic() + seconds
        why = f"was stopped after {seconds:g} seconds" if process.poll() is None else "ended Python"
        end_with_children(process)
        findings: dict[str, Any] = {}
        for line in results.read_text(encoding="utf-8").split("\n")[:-1]:  # only whole lines
            findings |= json.loads(line)
    marks = Marks(findings)
    unmarked = [step for step in STEPS if step not in findings]
    if unmarked:
        when = f"in step {unmarked[0]}" if findings else "as it loaded"
        marks.remarks.append(f"The file {why}, {when}. No later step was marked.")
    return marks


def environment() -> dict[str, str]:
    """Return the variables for the process in which a file is marked."""
    # It must find this very package, installed or not. But what is installed beside the package
    # must not hide the standard library, as the old enum34 would.
    standard_library = sysconfig.get_path("stdlib")
    our_folder = str(Path(__file__).parents[2])
    search_path = filter(None, [standard_library, our_folder, os.getenv("PYTHONPATH")])
    return os.environ | {
        IN_MARKER: "1",
        "PYTHONPATH": os.pathsep.join(search_path),
        "PYTHONIOENCODING": "utf-8",  # so that a print, a breakpoint or a plot costs no marks
        "PYTHONBREAKPOINT": "0",
        "MPLBACKEND": "agg",
    }


def end_with_children(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):  # they have all ended
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
