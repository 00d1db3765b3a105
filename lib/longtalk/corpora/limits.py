"""How large an input may be. Each limit is far above real use, and is checked before the work."""

from longtalk.errors import LongtalkError

BYTES = 1_000_000_000  # of a file, once unpacked
YAML_BYTES = 20_000_000  # with its aliases spelt out; the parser is slow
LINES = 20_000_000
DEPTH = 200  # the JSON parser's own
CHARACTERS = 1_000_000  # of an utterance, or of a cell


def require_within(limit: int, amount: float, unit: str, where: str) -> None:
    if amount > limit:
        raise LongtalkError(f"{where} is over the limit of {limit:,} {unit}.")
