"""The saved containers of FIR and delay networks."""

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
}
