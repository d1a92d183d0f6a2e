"""The saved containers of recurrent networks."""

from jaxassoc import rnn
from jaxassoc._files.versions import Migrations

CLASSES: dict[str, type] = {
    "rnn.Network": rnn.Network,
    "rnn.OnlineState": rnn.OnlineState,
}

MIGRATIONS: Migrations = {(1, "rnn.Online"): lambda fields: ("Online", fields)}
