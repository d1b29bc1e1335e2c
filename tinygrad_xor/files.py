"""Writing a file so that a failure leaves the old one whole."""

import os

FilePath = str | os.PathLike[str]


def write_atomically(path: FilePath, content: bytes) -> None:
    """Write beside the target, then swap the finished file in."""
    target = os.path.realpath(path)  # through a symbolic link, as open() would write
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                os.chmod(draft, os.stat(target).st_mode)  # a private file stays private
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        error.filename = os.fspath(path)  # the user never heard of the draft
        raise
    finally:
        if os.path.exists(draft):
            os.remove(draft)
