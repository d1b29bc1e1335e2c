"""Mark files, each in a process of its own, with a time limit and with its output held back."""

import json
import os
import signal
import subprocess
import sys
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

STEPS = "123456"
SECONDS = 10  # for loading a file, and for each step
IN_MARKER = "TINYGRAD_XOR_MARKING"


class Marks:
    """What one file has earned, from the `findings` of `submission.py`."""

    def __init__(self, findings: dict[str, Any]) -> None:
        self.done = [findings.get(step) == "" for step in STEPS]
        self.reasons = {step: findings[step] for step in STEPS if findings.get(step)}
        self.remarks = [findings[key] for key in ("remark", "stopped") if findings.get(key)]
        self.outputs = findings.get("outputs")

    def problem(self) -> str:
        """Return all that is wrong, on one line."""
        reasons = [f"Step {step}: {reason}" for step, reason in self.reasons.items()]
        return " | ".join(visible(" ".join(text.split())) for text in self.remarks + reasons)

    def text(self, most_reasons: int = len(STEPS)) -> str:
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
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        try:
            marks = pool.map(lambda file: mark_file(file, seconds, stop), files)
            return list(tqdm(marks, total=len(files), unit="file", disable=len(files) == 1))
        finally:
            stop.set()  # after Ctrl-C, end the processes that are running


def mark_file(file: Path, seconds: float, stop: Event) -> Marks:
    search_path = [str(Path(__file__).parents[2]), *filter(None, [os.getenv("PYTHONPATH")])]
    environment = os.environ | {
        IN_MARKER: "1",
        "PYTHONPATH": os.pathsep.join(search_path),  # this very package, installed or not
        "PYTHONIOENCODING": "utf-8",  # so that a print, a breakpoint or a plot costs no marks
        "PYTHONBREAKPOINT": "0",
        "MPLBACKEND": "agg",
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        results = Path(folder, "findings")
        results.touch()
        command = [sys.executable, "-B", "-m", f"{__package__}.submission"]
        process = subprocess.Popen(
            [*command, file.absolute(), results, str(seconds * (len(STEPS) + 2))],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        size, deadline = 0, time.monotonic() + seconds
        while process.poll() is None and time.monotonic() < deadline and not stop.wait(0.02):
            if results.stat().st_size > size:  # another step has begun
                size, deadline = results.stat().st_size, time.monotonic() + seconds
        why = f"was stopped after {seconds:g} seconds" if process.poll() is None else "ended Python"
        end_with_children(process)
        findings: dict[str, Any] = {}
        for line in results.read_text(encoding="utf-8").split("\n")[:-1]:  # only whole lines
            findings |= json.loads(line)
    if unmarked := [step for step in STEPS if step not in findings]:
        when = f"in step {unmarked[0]}" if "remark" in findings else "as it loaded"
        findings.setdefault("stopped", f"The file {why}, {when}. No later step was marked.")
    return Marks(findings)


def end_with_children(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):  # they have all ended
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
