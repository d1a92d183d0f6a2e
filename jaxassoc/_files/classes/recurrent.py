"""The saved containers of recurrent networks."""

from jaxassoc import rnn
from jaxassoc._files.versions import Migrations

CLASSES: dict[str, type] = {
    "rnn.Network": rnn.Network,
    "rnn.Online": rnn.Online,
    "rnn.OnlineState": rnn.OnlineState,
}

MIGRATIONS: Migrations = {}
