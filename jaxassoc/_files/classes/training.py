"""The saved containers of training."""

from jaxassoc._files.versions import Migrations
from jaxassoc._temporal.check_grad import GradCheck
from jaxassoc._temporal.loop import Trained, Validated
from jaxassoc._temporal.train import Drawn

CLASSES: dict[str, type] = {
    "Drawn": Drawn,
    "GradCheck": GradCheck,
    "Trained": Trained,
    "Validated": Validated,
}

MIGRATIONS: Migrations = {}
