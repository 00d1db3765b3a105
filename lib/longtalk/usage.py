"""What the library tells a notebook about its work, so that each cell has a record of its own."""

from collections.abc import Callable
from typing import Any

listener: Callable[[str, Any], None] | None = None
"""Set by a `Run` in a notebook. Elsewhere nothing is kept here."""
conversations: set[bytes] = set()


def announce(kind: str, details: Any) -> None:
    """Say that one of the `models` or `plugins` is in use."""
    if listener:
        listener(kind, details)


def met_before(conversation: bytes) -> bool:
    """Whether this pass through a notebook has already had a store recall from it."""
    met = conversation in conversations
    if listener:
        conversations.add(conversation)
    return met
