"""Which global variables a cell's code reads and writes."""

import ast
import dis
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

_IMPORTS = ast.Import | ast.ImportFrom


@dataclass
class Flow:
    needs: set[str] = field(default_factory=set)
    """Read before the cell has written them."""
    reads: set[str] = field(default_factory=set)
    may_write: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    """Whichever branches it takes."""
    imports: set[str] = field(default_factory=set)
    meaning: str = ""
    """The same for two cells that differ only in comments, layout and imports."""

    def add(self, tree: ast.Module) -> None:
        """Take in more code. What follows a magic such as `%%time` comes separately."""
        code = compile(tree, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        for name, stored in _accesses(code):
            (self.may_write if stored else self.reads).add(name)
            if name not in self.may_write:
                self.needs.add(name)
        self.writes.update(assigned(tree.body))
        for node in ast.walk(tree):
            if isinstance(node, _IMPORTS):
                self.imports |= {(a.asname or a.name).partition(".")[0] for a in node.names}
            # `rows["x"] = ...` changes `rows` without binding the name again.
            elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                base = node.value.value if isinstance(node.value, ast.Attribute) else node.value
                self.writes |= {getattr(base, "id", "")} & self.needs
        self.meaning += "".join(ast.dump(s) for s in tree.body if not isinstance(s, _IMPORTS))


def assigned(statements: list[ast.stmt]) -> list[str]:
    """The names that these statements assign, outside any branch, loop or function."""
    names = []
    for statement in statements:
        match statement:
            case ast.Assign(targets=targets):
                pass
            case ast.AnnAssign(target=target, value=ast.expr()) | ast.AugAssign(target=target):
                targets = [target]
            case _:
                continue
        nodes = (node for target in targets for node in ast.walk(target))
        names += [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return names


def globals_of(code: CodeType) -> set[str]:
    """What a function reads when it is called."""
    return {name for name, stored in _accesses(code) if not stored}


def _accesses(code: CodeType) -> Iterator[tuple[str, bool]]:
    """Each use of a global, and whether it stores. Bytecode has order and scope worked out."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "STORE_NAME", "STORE_GLOBAL"):
            yield step.argval, step.opname.startswith("STORE")
        elif isinstance(step.argval, CodeType):
            yield from ((name, False) for name in globals_of(step.argval))
        elif step.opname == "LOAD_CONST" and isinstance(step.argval, str):
            # pandas' `query` reads the variables that its text marks with @.
            yield from ((name, False) for name in re.findall(r"(?<!\w)@(\w+)", step.argval))
