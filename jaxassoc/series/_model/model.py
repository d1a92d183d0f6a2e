"""A fitted model, and how it prints."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxassoc.series._data.scaling import Scaling
from jaxassoc.series._data.time_step import TimeStep
from jaxassoc.series._model.committee import Committee
from jaxassoc.series._model.intervals import Intervals
from jaxassoc.series._search.validation import report_leads


class ValidationErrors(NamedTuple):
    """Root mean squared errors of free runs on held-out data, in the units of y.

    Each has the shape (leads, outputs), and row h − 1 covers the first h steps of the runs.

    Attributes:
        model: Of the fitted model. The same runs chose it, so this is a little optimistic.
        linear: Of the best linear ARX model, or NaN where the data were too few to validate it.
        last_value: Of repeating the last measurement.
        seasonal_naive: Of repeating the last season, or None if there is no season.
    """

    model: np.ndarray
    linear: np.ndarray
    last_value: np.ndarray
    seasonal_naive: np.ndarray | None = None


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Model:
    """What `fit` returns: a pytree that prints what was chosen, and how well it validated.

    Attributes:
        committee: The chosen `.candidates` and `.smoothers`, and their `.weights`.
        output_scaling: From the units of y to those of the networks.
        input_scaling: The same for u.
        intervals: The quantiles of the validation errors.
        validation: The validation errors, beside those of the baselines.
        names: A description of each candidate, and last of the smoothers.
        lags: The rows of past with which the model is at its best.
        output_names: The columns of y, if it was a DataFrame.
        input_names: The same for u.
        seasons: The periods that were named or found, in samples.
        time_step: The step of the index of y, if it had one.
        outliers: The (row, channel) of each sample of y that was taken as a gap. Rows count the
            times on the grid, through all the recordings in turn.
        input_outliers: The same for u.
    """

    committee: Committee
    output_scaling: Scaling
    input_scaling: Scaling
    intervals: Intervals
    validation: ValidationErrors
    names: tuple[str, ...] = field(metadata={"static": True})
    lags: int = field(metadata={"static": True})
    output_names: tuple[str, ...] | None = field(metadata={"static": True})
    input_names: tuple[str, ...] | None = field(metadata={"static": True})
    seasons: tuple[float, ...] = field(default=(), metadata={"static": True})
    time_step: TimeStep | None = field(default=None, metadata={"static": True})
    outliers: tuple[tuple[int, ...], ...] = field(default=(), metadata={"static": True})
    input_outliers: tuple[tuple[int, ...], ...] = field(default=(), metadata={"static": True})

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
        leads = np.array(report_leads(len(self.validation.model)))
        rows = [("weight at lead", *map(str, leads))]
        shares = np.asarray(weights)[leads - 1].mean(axis=2).T
        for name, share in zip(self.names, shares, strict=True):
            rows.append((f"  {name}", *(f"{s:.0%}" for s in share)))
        labels = "this model", "linear ARX", "repeat the last value", "seasonal naive"
        for i, name in enumerate(self.output_names or [f"y[{i}]" for i in range(self.outputs)]):
            rows.append((f"validation RMSE of {name}, up to lead", *map(str, leads)))
            for label, errors in zip(labels, self.validation, strict=True):
                if errors is not None and not np.isnan(errors[0, i]):
                    cells = [f"{e:.3g}" for e in np.asarray(errors)[leads - 1, i]]
                    rows.append((f"  {label}", *(cell.replace("nan", "") for cell in cells)))
        width = max(len(row[0]) for row in rows)
        lines = [row[0].ljust(width) + "".join(f"{cell:>10}" for cell in row[1:]) for row in rows]
        facts = [f"outputs={self.outputs}", f"inputs={self.inputs}", f"lags={self.lags}"]
        facts += [f"seasons={_listed(f'{p:.5g}' for p in self.seasons)}"] * bool(self.seasons)
        facts += [f"time step={self.time_step}"] * bool(self.time_step)
        for name, places in ("y", self.outliers), ("u", self.input_outliers):
            if places:
                at = _listed(dict.fromkeys(str(row) for row, _ in places))
                lines.append(f"outliers in {name}, taken as gaps: rows {at}")
        return "\n".join([f"Model({', '.join(facts)})", *map(str.rstrip, lines)])


def _listed(items: Any) -> str:
    items = list(items)
    return " ".join(items[:12]) + f" and {len(items) - 12} more" * (len(items) > 12)
