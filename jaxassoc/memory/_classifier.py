"""Pattern recognition: a memory that answers with a class."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.columns import columns_of, in_order
from jaxassoc._core.inputs import ArrayLike, check_shape, is_traced
from jaxassoc._core.jax import jit, pytree, static
from jaxassoc.bits._twovalued import as_bit_rows
from jaxassoc.memory._base import Memory, store_pairs
from jaxassoc.memory._equations import recognise
from jaxassoc.memory._passes import excitation
from jaxassoc.memory._rules.dense import dense


@pytree
class Classifier:
    """A memory with one output unit for each class.

    Attributes:
        memory: Its excitation is the evidence for each class.
        classes: The label of each output unit, or its place in `names`.
        names: The labels, if a JAX array cannot hold them exactly, as with text.
        dtype: The NumPy type of those. Times are held as counts of its unit.
        columns: The names of the units, if the patterns were a data frame.
    """

    memory: Memory
    classes: Array
    names: tuple[Any, ...] | None = static()
    dtype: str | None = static(default=None)
    columns: tuple[str, ...] = static(default=())


def classifier(
    patterns: ArrayLike,
    labels: ArrayLike,
    *,
    rule: Callable[[Array, Array], Memory] = dense,
    num_classes: int | None = None,
) -> Classifier:
    """Store each pattern with its class.

    `labels` are numbers, text, dates or anything else that has an order. `rule` is any that takes
    targets: with `dense` the nearest patterns decide, and `pseudoinverse` gives a least-squares
    linear classifier. Traced labels get an output for each pattern, unless `num_classes` is fewer.

    Examples:
        >>> mem = classifier([[1, 1, 1, 0], [0, 0, 1, 1], [0, 1, 1, 1]], ["cat", "dog", "dog"])
        >>> classify(mem, [[1, 1, 0, 0], [0, 0, 0, 1]]).tolist()
        ['cat', 'dog']
    """
    patterns, columns = as_bit_rows(patterns, "patterns"), columns_of(patterns)
    if np.ma.is_masked(labels):
        labels = np.ma.filled(labels.astype(object), np.nan)
    if not is_traced(labels):  # NumPy would turn a list of text and numbers into text
        labels = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    remedy = "Give one label for each pattern. For one-hot rows, use .argmax(1)."
    check_shape("labels", labels, (len(patterns),), remedy)
    names = kind = None
    if is_traced(labels):
        # Spare outputs repeat the first class, so they never change the answer.
        classes = jnp.unique(labels, size=num_classes or len(labels))
        targets = labels[:, None] == classes[None, :]
        # A label that is NaN, or has no output, makes the memory invalid.
        targets = jnp.where(targets.any(1, keepdims=True), targets.astype(jnp.float32), jnp.nan)
    else:
        distinct, places = _read_labels(labels)
        targets, classes = places[:, None] == np.arange(len(distinct)), _narrowed(distinct)
        if classes is None or not np.array_equal(classes, distinct):
            times = distinct.dtype.kind in "mM"
            names = tuple((distinct.view(np.int64) if times else distinct).tolist())
            kind = None if distinct.dtype.kind in "UST" else distinct.dtype.str
            classes = np.arange(len(distinct))
    mem = store_pairs(rule, patterns, targets)
    return Classifier(mem, jnp.asarray(classes), names, kind, columns)


def _read_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in order, and the place of each label among them."""
    try:
        if all(label is not None and label == label for label in labels):
            distinct, places = np.unique(labels, return_inverse=True)
            plain = np.array(distinct.tolist()) if labels.dtype == object else distinct
            exact = plain.ndim == 1 and (plain.dtype.kind != "f" or all(plain == distinct))
            return plain if exact else distinct, places
    except TypeError:  # pandas' NA is neither equal nor unequal, and unlike things have no order
        pass
    raise ValueError(
        "labels has gaps (NaN or None), or mixes kinds such as text and numbers. Give each pattern "
        "a class, all of one kind."
    )


def _narrowed(labels: np.ndarray) -> Any:
    """Numbers as a JAX array would hold them. None for anything else."""
    if labels.dtype.kind not in "biuf":
        return None
    with np.errstate(over="ignore"):
        return labels.astype(jax.dtypes.canonicalize_dtype(labels.dtype.newbyteorder("=")))


def classify(mem: Classifier, cues: ArrayLike) -> Any:
    """The label that each cue excites most, or the least such label in a tie.

    Under `jit` or `vmap`, an invalid cue gives NaN, or the most negative integer if the labels are
    integers. Labels that a JAX array cannot hold exactly, such as text, dates and large numbers,
    come back as a NumPy array, and so only outside those transformations. If the patterns and the
    cues are both data frames, their columns match by name.

    Examples:
        >>> classify(classifier([[1, 1, 0], [0, 0, 1]], [7, 3]), [1, 0, 0]).item()
        7
    """
    if not isinstance(mem, Classifier):
        raise ValueError(f"mem is a {type(mem).__name__}, but must come from memory.classifier.")
    evidence = excitation(mem.memory, in_order(cues, mem.columns, "cues"))
    labels = _most_excited(evidence, mem.classes, is_traced(evidence))
    if mem.names is None:
        return labels
    names = np.array(mem.names, mem.dtype)
    if not is_traced(labels) and (np.asarray(labels) >= 0).all():
        return names[np.asarray(labels)]
    if names.dtype.kind == "f" and np.any(names % 1) and all(np.diff(_narrowed(names)) > 0):
        return jnp.take(_narrowed(names), labels, mode="fill")  # fractions round, as results do
    raise ValueError(
        f"mem has labels such as {names[0]!r}, which JAX cannot trace. Number the classes, "
        "with np.unique(labels, return_inverse=True)."
    )


@jit("marks")
def _most_excited(evidence: Array, classes: Array, marks: bool) -> Array:
    if marks and classes.dtype.kind in "biu" and classes.dtype.itemsize < 4:
        classes = classes.astype(jnp.int32)  # room to mark an invalid cue
    best = jnp.where(jnp.isnan(evidence[..., 0]), len(classes), recognise(evidence))
    return jnp.take(classes, best, mode="fill")
