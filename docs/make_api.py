"""Writes docs/api.md from the docstrings: `python docs/make_api.py`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

INTRODUCTION = """# The supported API

These are the names to build on, after `import longtalk as lt`. A name that the manual does not show
may move or go. `docs/make_api.py` writes this page from the docstrings.

The examples build on each other. A method's example stands with its class, and that of a small
type with the name that uses it. `MyStore` is [the README's](../README.md).
"""
SUPPORTED = {
    "Conversations": "load corpora.list_chats sample_replies sample_questions "
    "Episode Session Utterance Turn Item",
    "Models": "LanguageModel LanguageModel.loglikelihood LanguageModel.generate Endpoint Decoding",
    "The experiment": "measure generate Setup Condition Condition.recall",
    "Stores and chats": "store Chat Chat.say Chat.reply Chat.end_session Chat.entries Chat.forget "
    "Chat.save Chat.load",
    "Statistics": "compare head_to_head core.net core.estimate text_metrics evaluation.answer_f1",
    "Results": "load_rows examples LongtalkError",
    "Figures": "report.plots.panels report.plots.forest report.plots.curves report.names.rename",
    "A notebook's run": "Run Run.load Run.use Run.rows Run.read Run.figure Run.table Run.finding "
    "Run.answer Run.finish report.verdicts",
}


def page() -> str:
    parts = [INTRODUCTION]
    for heading, names in SUPPORTED.items():
        parts += [f"## {heading}\n", *map(entry, names.split())]
    return "\n".join(parts)


def supported(name: str) -> Any:
    return resolve_name(f"longtalk:{name}")


def entry(name: str) -> str:
    """A name's heading and call, its docstring, and for a class its documented fields."""
    thing = supported(name)
    definition = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
    paragraphs = [as_markdown(text) for text in (inspect.getdoc(thing) or "").split("\n\n")]
    lines = [f"### `lt.{name}`", call(definition), *paragraphs, "\n".join(fields(definition))]
    return "\n\n".join(filter(None, lines)) + "\n"


def call(definition: Any) -> str:
    """The arguments with their defaults, and without their types."""
    if isinstance(definition, ast.ClassDef):
        made_by = [node for node in definition.body if getattr(node, "name", "") == "__init__"]
        return call(made_by[0]).replace("__init__", definition.name) if made_by else ""
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    arguments = re.sub(r"^(self|cls)\b(, )?|\b_\w+=None, ", "", ast.unparse(definition.args))
    return f"`{definition.name}({arguments})`"


def as_markdown(paragraph: str) -> str:
    """An example becomes a block of code, and lines such as `name: meaning` a list."""
    if paragraph.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    return re.sub(r"(?m)^(\w+(?:, \w+)*):", r"- `\1`:", re.sub(r"\n +", " ", paragraph))


def fields(definition: Any) -> Iterator[str]:
    """A class's fields and documented attributes, but for those that its docstring lists."""
    body = definition.body if isinstance(definition, ast.ClassDef) else []
    for node, after in pairwise([*body, None]):
        about = f": {ast.literal_eval(after.value)}" if isinstance(after, ast.Expr) else ""
        if isinstance(node, ast.AnnAssign) or (isinstance(node, ast.Assign) and about):
            name = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
            if f"\n{name}: " in (ast.get_docstring(definition) or ""):
                continue
            plain = isinstance(node.value, ast.Constant)
            default = f"={ast.unparse(node.value)}" if plain else ""
            yield f"- `{name}{default}`{' '.join(about.split())}"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
