import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxassoc
from jaxassoc import fir, memory
from jaxassoc._files.classes import CLASSES
from jaxassoc.series._families.base import Family
from tests.saved import BITS, FOLDER, KEY, SIGNAL, all_kinds


@pytest.fixture
def path(tmp_path):
    return tmp_path / "value.npz"


def write(path, header, **arrays):
    np.savez(path, jaxassoc=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.npz")), ids=lambda file: file.stem)
def test_files_of_every_version_open_and_give_what_they_gave(file, path):
    saved = jaxassoc.load(file)
    outputs = jax.tree.leaves(all_kinds()[file.stem.split("-", 1)[1]][1](saved["value"]))
    for got, wanted in zip(outputs, saved["outputs"], strict=True):
        pair = np.asarray(got, float), np.asarray(wanted, float)
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-5)
    jaxassoc.save(path, saved)
    with np.load(file) as old, np.load(path) as new:
        kept = {array.tobytes() for array in new.values()}  # a migration may add, but not lose
        assert all(array.tobytes() in kept for name, array in old.items() if name != "jaxassoc")


def test_every_container_has_a_name_in_the_format_and_a_kept_file():
    headers = b"".join(np.load(file)["jaxassoc"].tobytes() for file in FOLDER.glob("*.npz"))
    assert [name for name in CLASSES if f'"{name}"'.encode() not in headers] == []
    for module in filter(inspect.ismodule, (getattr(jaxassoc, name) for name in jaxassoc.__all__)):
        for name in module.__all__:
            value = getattr(module, name)
            container = hasattr(value, "_fields") or hasattr(value, "__dataclass_fields__")
            if container and not issubclass(value, Family):  # settings, maybe with an optimizer
                assert value in CLASSES.values(), f"{module.__name__}.{name}"


def test_another_process_gets_the_same_bits(path):
    mem, layers = memory.storkey(BITS), fir.init(KEY, (2, 3, 2), 3)
    jaxassoc.save(path, (mem, BITS, layers, SIGNAL))
    code = (
        "import sys; from jaxassoc import *; mem, bits, layers, x = load(sys.argv[1]);"
        "save(sys.argv[1], (memory.excitation(mem, bits), fir.apply(layers, x)))"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True, cwd=Path(__file__).parents[2])
    expected = memory.excitation(mem, BITS), fir.apply(layers, SIGNAL)
    for got, wanted in zip(jaxassoc.load(path), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_plain_values_keep_their_types(path):
    value = {1: [None, True, 2**70, 0.1, "naïve $x$\n"], ("a", 2): (np.float64(0.1), float("inf"))}
    arrays = (
        np.float64([1e9 + 0.1]),
        jnp.bfloat16([1.5]),
        jnp.zeros((), bool),
        jnp.zeros((0, 3)),
        KEY,
    )
    jaxassoc.save(path, (value, arrays))
    assert repr(jaxassoc.load(path)) == repr((value, arrays))


def test_float64_is_never_cut_short(path):
    write(path, {"version": 1, "value": {"jax": "a", "dtype": "float64"}}, a=np.ones(2))
    with pytest.raises(ValueError, match="jax_enable_x64"):
        jaxassoc.load(path)


def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch):
    jaxassoc.save(path, "earlier")
    with pytest.raises(ValueError, match=r"value\[0\].activation.*by name"):
        jaxassoc.save(path, fir.init(KEY, (1, 1, 1), 2, activation=jnp.sin))

    def full(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        jaxassoc.save(path, "later")
    assert jaxassoc.load(path) == "earlier"
    assert list(path.parent.iterdir()) == [path]


def test_a_cut_or_changed_file_is_refused_or_still_right(path):
    jaxassoc.save(path, [np.arange(5.0), "text"])
    whole, expected = path.read_bytes(), repr(jaxassoc.load(path))
    for place in range(len(whole)):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="truncated"):
            jaxassoc.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            got = repr(jaxassoc.load(path))
        except ValueError:
            continue
        assert got == expected


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("a,b\n1,2\n"), "not a jaxassoc file"),
        (lambda path: np.savez(path, weights=np.eye(2)), "not a jaxassoc file"),
        (lambda path: write(path, {"version": 9, "value": {"new": 1}}), "version 9.*Upgrade"),
        (
            lambda path: write(path, {"version": 1, "value": {"class": "a.B", "fields": {}}}),
            "a.B.*Upgrade",
        ),
        (lambda path: write(path, {"version": 1, "value": {"numpy": "a"}}, a=[None]), "pickle"),
    ],
)
def test_foreign_and_newer_files_are_refused(path, make, message):
    make(path)
    with pytest.raises(ValueError, match=message):
        jaxassoc.load(path)


def test_no_flipped_bit_in_the_header_of_a_long_array_passes(path):
    jaxassoc.save(path, np.arange(9000.0).reshape(90, 100))
    whole = path.read_bytes()
    start = whole.index(b"NUMPY")
    for place in range(start, start + 70):
        for bit in 1, 8:
            path.write_bytes(whole[:place] + bytes([whole[place] ^ bit]) + whole[place + 1 :])
            with pytest.raises(ValueError, match="damaged"):
                jaxassoc.load(path)


def test_what_load_would_refuse_replaces_nothing(path, monkeypatch):
    jaxassoc.save(path, "earlier")
    with pytest.raises(ValueError, match=r"StringDType.*fixed width"):
        jaxassoc.save(path, np.array(["cat"], np.dtypes.StringDType()))
    monkeypatch.setattr("jaxassoc._files.encode", lambda *_: {"numpy": "missing"})
    with pytest.raises(ValueError, match="left as it was"):
        jaxassoc.save(path, "later")
    assert (jaxassoc.load(path), list(path.parent.iterdir())) == ("earlier", [path])


@pytest.mark.parametrize("make", ["mkfifo", "mkdir"])
def test_only_a_regular_file_is_replaced(path, make):
    getattr(os, make)(path)
    path.with_name("link").symlink_to(path)
    for name in path, path.with_name("link"):
        with pytest.raises(ValueError, match="Give the path of a file"):
            jaxassoc.save(name, 1)
    assert not path.is_file()


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_draft_is_private_and_the_file_keeps_its_permissions(path, mode, monkeypatch):
    jaxassoc.save(path, "earlier")
    path.chmod(mode)
    seen = []
    monkeypatch.setattr(os, "fsync", lambda file: seen.append(os.fstat(file).st_mode & 0o777))
    jaxassoc.save(path, "later")
    assert (seen, path.stat().st_mode & 0o777) == ([0o600], mode)


@pytest.mark.parametrize("name", [["optax", "Renamed"], ["os", "getcwd"], ["optax", "identity"]])
def test_what_is_no_state_of_this_optax_comes_back_as_a_tuple_and_is_never_called(path, name):
    write(path, {"version": 2, "value": {"optax": name, "fields": {"count": 3}}})
    assert jaxassoc.load(path) == (3,)
