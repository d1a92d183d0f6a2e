"""Pattern recognition: a memory that answers with a class."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.inputs import ArrayLike, is_traced, shape_error
from jaxassoc._core.jax import jit
from jaxassoc.bits._pairs import as_bit_rows
from jaxassoc.memory._base import Memory, store_pairs
from jaxassoc.memory._equations import recognise
from jaxassoc.memory._passes import excitation
from jaxassoc.memory._rules.dense import dense


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    """A memory with one output unit for each class.

    Attributes:
        memory: Its excitation is the evidence for each class.
        classes: The label of each output unit, or its place in `names`.
        names: The labels, if a JAX array cannot hold them exactly, as with text.
    """

    memory: Memory
    classes: Array
    names: tuple[Any, ...] | None = dataclasses.field(metadata={"static": True})


def classifier(
    patterns: ArrayLike,
    labels: ArrayLike,
    *,
    rule: Callable[[Array, Array], Memory] = dense,
    num_classes: int | None = None,
) -> Classifier:
    """Store each pattern with its class.

    Args:
        patterns: Two-valued inputs, shape (patterns, units).
        labels: One number or string for each pattern.
        rule: Any rule that takes patterns and targets. With `dense`, the nearest patterns decide.
            `pseudoinverse` gives a least-squares linear classifier.
        num_classes: For traced labels, the most classes that there can be, to save memory. The
            default allows one for each pattern.

    Examples:
        >>> mem = classifier([[1, 1, 1, 0], [0, 0, 1, 1], [0, 1, 1, 1]], ["cat", "dog", "dog"])
        >>> classify(mem, [[1, 1, 0, 0], [0, 0, 0, 1]]).tolist()
        ['cat', 'dog']
    """
    patterns = as_bit_rows(patterns, "patterns")
    if not is_traced(labels):  # NumPy would turn a list of text and numbers into text
        labels = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    if labels.shape != (len(patterns),):
        remedy = "Give one label for each pattern. For one-hot rows, use .argmax(1)."
        raise shape_error("labels", labels, f"({len(patterns)},)", remedy)
    names = None
    if is_traced(labels):
        # Spare outputs repeat the first class, so they never change the answer.
        classes = jnp.unique(labels, size=num_classes or len(labels))
    else:
        labels, classes, names = _read_labels(labels)
    targets = labels[:, None] == classes[None, :]
    if is_traced(labels):  # a label that is NaN, or has no output, makes the memory invalid
        targets = jnp.where(targets.any(1, keepdims=True), targets.astype(jnp.float32), jnp.nan)
    if classes.dtype.kind in "biu" and classes.dtype.itemsize < 4:  # room to mark an invalid cue
        classes = classes.astype(jnp.int32)
    return Classifier(store_pairs(rule, patterns, targets), jnp.asarray(classes), names)


def _read_labels(labels: np.ndarray) -> tuple[Any, Any, tuple[Any, ...] | None]:
    if labels.dtype == object:
        texts = [isinstance(label, str) for label in labels]
        if any(texts) != all(texts) or any(label is None for label in labels):
            raise ValueError(
                "labels has gaps, or mixes text and numbers. Give one kind throughout."
            )
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and np.isnan(labels).any():
        raise ValueError("labels contains NaN, but each pattern needs a class. Drop those rows.")
    classes, places = np.unique(labels, return_inverse=True)
    if classes.dtype.kind in "biuf":
        narrowed = classes.astype(jax.dtypes.canonicalize_dtype(classes.dtype))
        # Fractions may round, as all results do. Whole numbers are names, and must stay exact.
        fractions = classes.dtype.kind == "f" and np.any(classes % 1)
        rounded_apart = fractions and len(np.unique(narrowed)) == len(classes)
        if rounded_apart or np.array_equal(narrowed, classes):
            return narrowed[places], narrowed, None
    return places, np.arange(len(classes)), tuple(classes.tolist())


def classify(mem: Classifier, cues: ArrayLike) -> Any:
    """The label that each cue excites most, or the least such label in a tie.

    Under `jit` or `vmap`, an invalid cue gives NaN, or the most negative integer if the labels are
    integers. Text labels come back as a NumPy array, and so only outside those transformations.

    Examples:
        >>> classify(classifier([[1, 1, 0], [0, 0, 1]], [7, 3]), [1, 0, 0]).item()
        7
    """
    if not isinstance(mem, Classifier):
        raise ValueError(f"mem is a {type(mem).__name__}, but must come from memory.classifier.")
    labels = _most_excited(excitation(mem.memory, cues), mem.classes)
    if mem.names is None:
        return labels
    if is_traced(labels) or (np.asarray(labels) < 0).any():
        raise ValueError(
            f"mem has labels such as {mem.names[0]!r}, which JAX cannot trace. Number the classes, "
            "with np.unique(labels, return_inverse=True)."
        )
    return np.asarray(mem.names)[np.asarray(labels)]


@jit()
def _most_excited(evidence: Array, classes: Array) -> Array:
    best = jnp.where(jnp.isnan(evidence[..., 0]), len(classes), recognise(evidence))
    return jnp.take(classes, best, mode="fill")
