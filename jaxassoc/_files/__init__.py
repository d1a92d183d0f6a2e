"""Saving values to one .npz file, and loading them again."""

import json
import os
import zipfile
from typing import IO, Any

import numpy as np

from jaxassoc._core.loops import on_cpu
from jaxassoc._files.classes import VERSION
from jaxassoc._files.draft import draft_of
from jaxassoc._files.nodes import Unsupported, decode, encode

HEADER = "jaxassoc"


def save(path: str | os.PathLike[str], value: Any) -> None:
    """Write a memory, network, on-line state, model or result to a file, atomically.

    Args:
        path: The file, by custom ending in .npz. An earlier file there is replaced only once the
            new one has been written and read back.
        value: Any of those, also stacked by `vmap`, or tuples, lists and dicts of them, of arrays,
            and of numbers and strings.
    """
    arrays: dict[str, Any] = {}
    header = json.dumps({"version": VERSION, "value": encode(value, arrays, "value")})
    arrays[HEADER] = np.frombuffer(header.encode(), np.uint8)
    with draft_of(path) as file, on_cpu():
        np.savez(file, **arrays)
        _read(file, f"{path} is left as it was, since the new file")


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, bit for bit. No code in the file is run.

    Raises:
        ValueError: If the file is damaged, is not from jaxassoc, or is from a newer release.
    """
    with open(path, "rb") as file:
        return _read(file, str(path))


def _read(file: IO[bytes], name: str) -> Any:
    try:
        return _value(file)
    except Unsupported as error:
        raise ValueError(f"{name} {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # damage can surface as an error of any parser or decompressor
        raise ValueError(
            f"{name} is truncated or damaged ({error!r}). Copy or save it again."
        ) from error


def _value(file: IO[bytes]) -> Any:
    foreign = Unsupported("is not a jaxassoc file. Load only what jaxassoc.save wrote.")
    file.seek(0)
    if not b"PK\x03\x04".startswith(file.read(4)):
        raise foreign
    # NumPy stops where an array's header tells it to, which may be short of the checksum.
    with zipfile.ZipFile(file) as archive:
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"entry {damaged} fails its check")
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        if HEADER not in arrays:
            raise foreign
        header = json.loads(arrays[HEADER].tobytes())
        if header["version"] > VERSION:
            raise Unsupported(
                f"has format version {header['version']}, which is newer than the {VERSION} that "
                "this release reads. Upgrade jaxassoc."
            )
        return decode(header["value"], arrays, header["version"])
