"""The saved containers of real matrices and patterns."""

from jaxassoc import linear, modern
from jaxassoc._files.versions import Migrations

CLASSES: dict[str, type] = {
    "linear.Automaton": linear.Automaton,
    "linear.Descent": linear.Descent,
    "modern.Matches": modern.Matches,
    "modern.Store": modern.Store,
}

MIGRATIONS: Migrations = {}
