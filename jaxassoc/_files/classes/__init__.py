"""The containers that a file may hold, and how those of earlier versions become today's.

These names and the containers' fields are the file format. A class may move freely, and a new one
may be added, but a change of name or fields needs a new version and a migration.
"""

from jaxassoc._files.classes import filters, forecasts, memories, real, recurrent, training

_PARTS = filters, forecasts, memories, real, recurrent, training
CLASSES = {name: kind for part in _PARTS for name, kind in part.CLASSES.items()}
MIGRATIONS = {old: step for part in _PARTS for old, step in part.MIGRATIONS.items()}
