"""Replacing a file all at once, or not at all."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO


@contextmanager
def draft_of(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file, which takes the place and the permissions of `path` if the block ends well."""
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        raise ValueError(f"{path} is a folder, a device or a pipe. Give the path of a file.")
    if old and not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only. Make it writable, or give another path.")
    destination = Path(path).resolve()
    if not destination.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written, since its folder does not exist.")
    draft = destination.with_name(f".{uuid.uuid4().hex}.tmp")
    private = partial(os.open, mode=old.st_mode & stat.S_IRWXU if old else 0o666)
    try:
        with open(draft, "x+b", opener=private) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            _hand_over(draft, old)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def _hand_over(draft: Path, old: os.stat_result) -> None:
    mode, new = stat.S_IMODE(old.st_mode), draft.stat()
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.chown(draft, old.st_uid if new.st_uid == 0 else -1, old.st_gid)
        except OSError:  # what one group could do is not for another
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)
