"""What the library tells a `Run` about its work, for the run's record."""

from collections.abc import Callable
from typing import Any, Literal

Kind = Literal["published", "episodes", "models", "plugins", "failures"]
"""The episodes of a named corpus, or of any other; a model or a user's code; a failed condition."""
listener: Callable[[Kind, Any], None] | None = None
"""Set by a `Run`. Elsewhere nothing is kept."""


def announce(kind: Kind, details: Any) -> None:
    """Tell the running notebook, if there is one."""
    if listener:
        listener(kind, details)
