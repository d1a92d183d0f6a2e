"""The saved containers of training."""

from jaxassoc._files.versions import Migrations
from jaxassoc._temporal.check_grad import GradCheck
from jaxassoc._temporal.train import Trained

CLASSES: dict[str, type] = {
    "GradCheck": GradCheck,
    "Trained": Trained,
}

MIGRATIONS: Migrations = {}
