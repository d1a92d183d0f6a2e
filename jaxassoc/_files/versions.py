"""The version of the file format, and the way from each earlier one to it."""

from collections.abc import Callable
from typing import Any, TypeAlias

VERSION = 2

Fields: TypeAlias = dict[str, Any]
Migrations: TypeAlias = dict[tuple[int, str], Callable[[Fields], tuple[str, Fields]]]
"""For a version and a container's name: from its fields to its name and fields one version on."""


def migrate(steps: Migrations, version: int, name: str, fields: Fields) -> tuple[str, Fields]:
    """Today's name and fields for a container of any version, whose own fields are decoded."""
    for old in range(version, VERSION):
        if (old, name) in steps:
            name, fields = steps[old, name](fields)
    return name, fields
