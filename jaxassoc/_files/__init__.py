"""Saving values to one .npz file, and loading them again."""

import json
import os
import shutil
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from jaxassoc._files.nodes import Unsupported, decode, encode
from jaxassoc._files.versions import VERSION

HEADER = "jaxassoc"


def save(path: str | os.PathLike[str], value: Any) -> None:
    """Write a memory, network, on-line state, model or result to a file, atomically.

    Args:
        path: The file, by custom ending in .npz. If the write fails, an earlier file is left whole.
        value: Any of those, also stacked by `vmap`, or tuples, lists and dicts of them, of arrays,
            and of numbers and strings.
    """
    arrays: dict[str, Any] = {}
    header = json.dumps({"version": VERSION, "value": encode(value, arrays, "value")})
    arrays[HEADER] = np.frombuffer(header.encode(), np.uint8)
    destination = Path(path).resolve()
    if not destination.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written, since its folder does not exist.")
    draft = destination.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        if destination.exists():
            shutil.copymode(destination, draft)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, bit for bit. No code in the file is run.

    Raises:
        ValueError: If the file is truncated, is not from jaxassoc, or is from a newer release.
    """
    foreign = ValueError(f"{path} is not a jaxassoc file. Load only what jaxassoc.save wrote.")
    with open(path, "rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise foreign
        file.seek(0)
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = json.loads(arrays[HEADER].tobytes()) if HEADER in arrays else None
                if header is not None and not header["version"] > VERSION:
                    return decode(header["value"], arrays, header["version"])
        except Unsupported as error:
            raise ValueError(f"{path} {error}") from None
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is truncated or damaged ({error!r}). Copy or save it again."
            ) from error
    if header is None:
        raise foreign
    raise ValueError(
        f"{path} has format version {header['version']}, which is newer than the {VERSION} that "
        "this release reads. Upgrade jaxassoc."
    )


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)
