"""Results that print their codes by name."""

import enum
from typing import Any

import numpy as np

from jaxassoc._core.inputs import is_traced


class Code(enum.IntEnum):
    """A code that a result holds in an array."""

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        # Python 3.13.0 looks a value up only by its hash, and an array has none.
        return next((code for code in cls if code.value == value), None)


def with_names(result: Any, field: str, codes: type[Code]) -> str:
    """The `repr` of a named tuple, in which one field holds these codes."""
    texts = {name: repr(value) for name, value in result._asdict().items()}
    held, names = getattr(result, field), {code.value: code.name for code in codes}
    if hasattr(held, "__array__") and not is_traced(held):
        by_name: Any = {"int": lambda code: names.get(code, str(code))}
        texts[field] = np.array2string(np.asarray(held), separator=", ", formatter=by_name)
    return f"{type(result).__name__}({', '.join(f'{name}={text}' for name, text in texts.items())})"
