"""The saved containers of FIR and delay networks."""

from jaxassoc import delay, fir
from jaxassoc._files.versions import Migrations

CLASSES: dict[str, type] = {
    "delay.Layer": delay.Layer,
    "fir.Layer": fir.Layer,
    "fir.Online": fir.Online,
    "fir.Store": fir.Store,
    "fir.Unfolded": fir.Unfolded,
}

MIGRATIONS: Migrations = {}
