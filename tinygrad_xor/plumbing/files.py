"""Writing a file so that a failure leaves the old one whole."""

import os

FilePath = str | os.PathLike[str]


def write_atomically(path: FilePath, content: bytes) -> None:
    """Write as `open(path, "wb")` would, but beside the target, and swap the finished file in."""
    target = os.path.realpath(path)  # through a symbolic link
    folder = os.path.dirname(target)
    exists = os.path.exists(path)
    if exists and not (os.path.isfile(path) and os.access(folder, os.W_OK)):
        with open(path, "wb") as file:  # a pipe, a device, or a file that cannot be swapped
            file.write(content)
        return
    draft = os.path.join(folder, f".{os.urandom(8).hex()}.tmp")
    try:
        if exists:
            open(target, "ab").close()  # fails on a read-only file, which a swap would replace
        with open(draft, "xb") as file:
            if exists:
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
