"""The saved containers of FIR and delay networks."""

import jax.numpy as jnp

from jaxassoc import delay, fir
from jaxassoc._files.versions import Migrations

CLASSES: dict[str, type] = {
    "Online": fir.Online,
    "delay.Layer": delay.Layer,
    "fir.Layer": fir.Layer,
    "fir.Store": fir.Store,
    "fir.Unfolded": fir.Unfolded,
}

MIGRATIONS: Migrations = {
    (1, "fir.Online"): lambda old: ("Online", {"params": old.pop("layers"), **old}),
    (1, "fir.Store"): lambda old: (
        "fir.Store",
        {**old, "peak": jnp.zeros(old["inputs"].shape[:-2], old["inputs"].dtype)},
    ),
}
