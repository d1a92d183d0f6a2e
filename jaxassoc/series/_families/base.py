"""The families of models that `fit` can try. A size that is None is chosen from the data."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
import optax

from jaxassoc._core.inputs import as_count, check_option

MOST_NAMED_WEIGHTS = 3000
"""Of a polynomial or a small network whose sizes the user gives."""


@dataclass(frozen=True, kw_only=True)
class _Sizes:
    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and field.name != "optimizer":
                several = (
                    isinstance(self, FIR) and field.name in ("units", "taps") and np.ndim(value)
                )
                for size in value if several else [value]:
                    as_count(field.name, size)


@dataclass(frozen=True, kw_only=True)
class ARX(_Sizes):
    """Linear: ŷ(t) = Σₗ y(t − l) Aₗ + Σₗ u(t − l) Bₗ + c, by ridge regression.

    Attributes:
        lags: The model reads y at lags 1 to `lags`, and u at lags 0 to `lags`.
    """

    lags: int | None = None


@dataclass(frozen=True, kw_only=True)
class Polynomial(_Sizes):
    """Polynomial NARX: ARX with products of the newest outputs and inputs, by ridge regression.

    Attributes:
        lags: As in `ARX`. If it is given, the products take all of these lags.
        degree: 2 or 3.
    """

    lags: int | None = None
    degree: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("degree", self.degree, (None, 2, 3))


@dataclass(frozen=True, kw_only=True)
class NARX(_Sizes):
    """Neural NARX: tapped delays into one tanh layer, beside a linear path.

    Attributes:
        lags: As in `ARX`.
        units: The hidden units.
        members: The networks to train for each of the four folds.
        optimizer: An optax optimizer, in place of Levenberg–Marquardt.
        steps: The most training steps in each phase.
    """

    lags: int | None = None
    units: int | None = None
    members: int | None = None
    optimizer: optax.GradientTransformation | None = None
    steps: int | None = None


@dataclass(frozen=True, kw_only=True)
class FIR(_Sizes):
    """A network of the `fir` module, from y(t − 1) and u(t) to y(t), by temporal backpropagation.

    Attributes:
        units: The size of each hidden layer.
        taps: One number, or one for each layer of weights.
        members: The networks to train for each of the four folds.
        optimizer: An optax optimizer, in place of AdamW with a falling rate.
        steps: The training steps on the folds. Half as many follow on all the data.
    """

    units: Sequence[int] | int = (12, 12)
    taps: Sequence[int] | int | None = None
    members: int | None = None
    optimizer: optax.GradientTransformation | None = None
    steps: int | None = None


@dataclass(frozen=True, kw_only=True)
class Recurrent(_Sizes):
    """A leaky state with a hidden layer in its loop, which is estimated from the measured past.

    Attributes:
        units: The size of the state.
        members: The networks to train for each of the four folds.
        optimizer: An optax optimizer, in place of Levenberg–Marquardt.
        steps: The most training steps in each phase.
    """

    units: int | None = None
    members: int | None = None
    optimizer: optax.GradientTransformation | None = None
    steps: int | None = None


def name_of(kind: type) -> str:
    """What `fit` calls a family."""
    return kind.__name__.lower()


Family: TypeAlias = ARX | Polynomial | NARX | FIR | Recurrent
FAMILIES = {name_of(kind): kind for kind in (ARX, Polynomial, NARX, FIR, Recurrent)}


def as_families(family: Any) -> dict[str, Any]:
    """The settings of each family that was named, under its name."""
    named = {}
    for item in family if isinstance(family, list | tuple) and family else [family]:
        if not isinstance(item, Family):
            check_option("family", item, list(FAMILIES))
            item = FAMILIES[item]()
        name = name_of(type(item))
        if name in named:
            raise ValueError(f"family names {name!r} twice. Fit a model for each setting.")
        named[name] = item
    return named
