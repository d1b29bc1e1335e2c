"""Write the course's starter, or mark files and folders. The files run with your rights."""

import argparse
import csv
import io
import signal
import sys
import textwrap
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from ..plumbing.files import write_atomically
from ..viz.text import visible
from . import STEPS
from .marking import SECONDS, Marks, mark_files

COMMAND = "python -m tinygrad_xor.course"
WIDTH = 100  # characters of a problem in the table. The CSV has it in full


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A mistake in it ends with a message and an error code."""
    parser = argparse.ArgumentParser(COMMAND, description=__doc__)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="a file, or a folder of .py files")
    add("--start", type=Path, metavar="engine.py", help="write the starter to this new file")
    add("--csv", type=Path, metavar="marks.csv", help="write the marks to this file too")
    add("--seconds", type=int, default=SECONDS, help="the time for each step (%(default)s)")
    options = parser.parse_args(arguments)
    if bool(options.start) == bool(options.paths):
        parser.error("give either --start and a new file, or the files and folders to mark")
    if options.csv and options.csv.suffix.lower() != ".csv":  # it could be a student's file
        parser.error(f"--csv takes a name that ends in .csv, got {options.csv}")
    if options.seconds < 1:
        parser.error(f"--seconds must be 1 or more, got {options.seconds}")
    try:
        if options.start:
            write_starter(options.start)
            return
        found = find_files(options.paths)
        paths = list(found.values())
        results = mark_files(paths, options.seconds)
        marks = dict(zip(found, results))
        is_one_named_file = paths == options.paths[:1]
        print(results[0].text() if is_one_named_file else table(marks))
        if options.csv:
            write_csv(options.csv, marks)
    except (OSError, ValueError) as error:
        parser.error(str(error))


def write_starter(path: Path) -> None:
    if path.stem in sys.stdlib_module_names:
        raise ValueError(f"{path} would hide Python's own module {path.stem}: choose another name")
    with open(path, "xb") as file:  # never over an existing file
        file.write(files(__package__).joinpath("starter.py").read_bytes())
    print(f"Wrote {path}. Fill in step 1, and have it marked with: {COMMAND} {path}")


def find_files(paths: list[Path]) -> dict[str, Path]:
    """Return each file to mark, under its name in the table."""
    found = {}
    for path in paths:
        if path.is_file():
            found[str(path)] = path
            continue
        if not path.is_dir():
            raise ValueError(f"there is no file or folder {path}")
        for file in files_below(path, []):
            if file.suffix.lower() == ".py":
                name = file.relative_to(path) if len(paths) == 1 else file
                found[str(name)] = file
            else:
                print(f"Not marked, as it is no .py file: {visible(file)}", file=sys.stderr)
    if not found:
        raise ValueError(f"there is no .py file in {', '.join(map(str, paths))}")
    return found


def files_below(folder: Path, above: list[Path]) -> Iterator[Path]:
    """Yield all but hidden files. Follow links, unless one leads back to a folder `above`."""
    above = [*above, folder.resolve()]
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__pycache__")):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from files_below(path, above)


def table(marks: dict[str, Marks]) -> str:
    """Return a line for each file: its name, 1 or 0 for each step, and the start of its problem."""
    width = max(len(visible(name)) for name in ["file", *marks])
    lines = [f"{'file':{width}}  {' '.join(STEPS)}  problem"]
    for name, mark in marks.items():
        done = " ".join(str(int(is_done)) for is_done in mark.done)
        problem = textwrap.shorten(mark.problem(), WIDTH, placeholder=" ...")
        lines.append(f"{visible(name):{width}}  {done}  {problem}".rstrip())
    return "\n".join(lines)


def write_csv(path: Path, marks: dict[str, Marks]) -> None:
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(["file", *STEPS, "problem"])
    for name, mark in marks.items():
        cell = visible(name)
        # A spreadsheet would run such a name. A problem is safe, as it starts with our own words.
        if cell.lstrip().startswith(("=", "+", "-", "@")):
            cell = f"'{cell}"
        rows.writerow([cell, *map(int, mark.done), mark.problem()])
    write_atomically(path, text.getvalue().encode("utf-8-sig"))  # Excel needs the mark for UTF-8


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up, as after Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that its encoding lacks
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. No marks were written.")
