"""A fitted model, and how it prints."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import numpy as np

from jaxassoc.series._data.scaling import Scaling
from jaxassoc.series._model.committee import Committee
from jaxassoc.series._model.intervals import Intervals, NonNegative
from jaxassoc.series._search.validation import report_leads


class ValidationErrors(NamedTuple):
    """Root mean squared errors of free runs on held-out folds, in the units of y.

    Each has the shape (leads, outputs), and row h − 1 covers the first h steps of the runs.

    Attributes:
        model: Of the fitted model. The same runs chose it, so this is a little optimistic.
        linear: Of the best linear ARX model.
        last_value: Of repeating the last measurement.
    """

    model: np.ndarray
    linear: np.ndarray
    last_value: np.ndarray


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Model:
    """What `fit` returns: a pytree that prints what was chosen, and how well it validated.

    Attributes:
        committee: The chosen `.candidates`, and their `.weights` (leads, candidates, outputs).
        output_scaling: From the units of y to those of the networks.
        input_scaling: The same for u.
        intervals: The quantiles of the validation errors.
        validation: The validation errors, beside those of two baselines.
        names: A description of each candidate.
        lags: The rows of past with which the model is at its best.
        output_names: The columns of y if it was a DataFrame, or its name if a Series.
        input_names: The columns of u, if it was a DataFrame.
    """

    committee: Committee
    output_scaling: Scaling
    input_scaling: Scaling
    intervals: Intervals | NonNegative
    validation: ValidationErrors
    names: tuple[str, ...] = field(metadata={"static": True})
    lags: int = field(metadata={"static": True})
    output_names: tuple[str, ...] | None = field(metadata={"static": True})
    input_names: tuple[str, ...] | None = field(metadata={"static": True})

    @property
    def outputs(self) -> int:
        """The number of channels of y."""
        return self.committee.weights.shape[-1]

    @property
    def inputs(self) -> int:
        """The number of channels of u."""
        return self.committee.inputs

    def __repr__(self) -> str:
        weights = self.committee.weights
        if np.ndim(weights) != 3 or isinstance(weights, jax.core.Tracer):
            return f"Model({'; '.join(self.names)})"
        leads = np.array(report_leads(len(weights)))
        rows = [("weight at lead", *map(str, leads))]
        shares = np.asarray(weights)[leads - 1].mean(axis=2).T
        for name, share in zip(self.names, shares, strict=True):
            rows.append((f"  {name}", *(f"{s:.0%}" for s in share)))
        labels = "this model", "linear ARX", "repeat the last value"
        for i, name in enumerate(self.output_names or [f"y[{i}]" for i in range(self.outputs)]):
            rows.append((f"validation RMSE of {name}, up to lead", *map(str, leads)))
            for label, errors in zip(labels, self.validation, strict=True):
                rows.append((f"  {label}", *(f"{e:.3g}" for e in np.asarray(errors)[leads - 1, i])))
        width = max(len(row[0]) for row in rows)
        lines = [row[0].ljust(width) + "".join(f"{cell:>10}" for cell in row[1:]) for row in rows]
        title = f"Model(outputs={self.outputs}, inputs={self.inputs}, lags={self.lags})"
        return "\n".join([title, *lines])
