"""JSON, JSON Lines and YAML, parsed within the limits."""

import re
from pathlib import Path
from typing import Any

import yaml
from jiter import from_json

from longtalk.corpora import limits
from longtalk.corpora.decoding import Text, as_text, read_bytes
from longtalk.corpora.reading import Records, Repairs
from longtalk.errors import LongtalkError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# The group holds half an emoji, which a text cut at a fixed length may end in.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


def parse(path: Path) -> Any:
    """A JSON file's content."""
    return parse_json(as_text(read_bytes(path), str(path)).open().read(), str(path), Repairs())


def parse_json(source: str, where: str, repairs: Repairs) -> Any:
    """The value in `source`. A repeated key is an error, whose message begins with `where`."""
    try:
        return from_json(source.encode(), catch_duplicate_keys=True)
    except ValueError as error:
        mended = _ESCAPES.sub(lambda match: "\ufffd" if match[1] else match[0], source)
        if mended != source:
            repairs.note("JSON with half a character, which is replaced by \ufffd", where)
            return parse_json(mended, where, repairs)
        cause = str(error).replace("recursion limit", f"limit of {limits.DEPTH} nested levels")
        cause = cause.replace("Detected duplicate key", "an object repeats the key")
        if "\n" not in source and re.search(r", line \d+$", where):
            cause = cause.replace("line 1 column", "column")
        raise LongtalkError(f"{where} cannot be read as JSON: {cause}.") from error


def is_json_lines(text: Text) -> bool:
    """Whether the first line ends a record and the second does not go on with it."""
    lines = (line.strip() for line in text.open() if not line.isspace())
    first, second = next(lines, ""), next(lines, "")
    return first.startswith("{") and first.endswith("}") and second[:1] not in ("", *",]}")


def json_lines(text: Text, repairs: Repairs) -> Records:
    for number, line in enumerate(text.open(), 1):
        if line := line.strip().lstrip("\ufeff"):  # each of several joined files may have a BOM
            where = f"{text.name}, line {number}"
            yield where, parse_json(line, where, repairs)


def parse_yaml(text: Text) -> Any:
    """The file's one document, or None if it is empty. A repeated key is an error."""
    limits.require_within(limits.YAML_BYTES, len(text.content), "bytes of YAML", text.name)
    source = text.open().read()
    try:
        _require_within_limits(source, text.name)
        loader = _LOADER(source)
        if (root := loader.get_single_node()) is None:
            return None
        _require_unique_keys(root, text.name)
        return loader.construct_document(root)
    # A value that does not suit its tag raises whatever its constructor runs into.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        cause = " ".join(str(error).split())
        raise LongtalkError(f"{text.name} cannot be read as YAML: {cause}") from error


def _require_unique_keys(root: yaml.Node, name: str) -> None:
    """With a dash left out, the second of two utterances or sessions would replace the first."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set[str]()
            for key, value in node.value:
                if key.value in seen:
                    where = f"{name}, line {key.start_mark.line + 1}"
                    raise LongtalkError(f"{where}: a mapping repeats the key {key.value!r:.40}.")
                seen.add(key.value)
                nodes.append(value)


def _require_within_limits(source: str, name: str) -> None:
    """Aliases of aliases multiply, and deep nesting overflows the C parser's stack."""
    size, sizes, opened = 0.0, dict[str | None, float](), list[tuple[str | None, float]]()
    for event in yaml.parse(source, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = float("inf")  # for an alias within it
            size += 2
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        limits.require_within(limits.DEPTH, len(opened), "nested levels", name)
        limits.require_within(limits.YAML_BYTES, size, "bytes once its aliases are spelt out", name)
