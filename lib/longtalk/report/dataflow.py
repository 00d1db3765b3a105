"""Which global variables a cell's code reads and writes.

Assigning to an item counts as writing. A change that a method makes in place, such as
`rows.drop(..., inplace=True)`, is not seen.
"""

import ast
import dis
import inspect
import re
from dataclasses import dataclass, field
from types import CodeType

_IMPORTS = ast.Import | ast.ImportFrom


@dataclass
class Flow:
    """The names of the globals that one cell uses."""

    needs: set[str] = field(default_factory=set)
    """Read before the cell has written them."""
    may_need: set[str] = field(default_factory=set)
    """Also those that it reads after a branch which would have written them."""
    reads: set[str] = field(default_factory=set)
    may_write: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    """Whichever branches it takes."""
    written_before: dict[str, set[str]] = field(default_factory=dict)
    """What it has written when it first reads each name, which may be a function's."""
    imports: set[str] = field(default_factory=set)
    meaning: str = ""
    """The same for two cells that differ only in comments, layout and imports."""

    def add(self, tree: ast.Module) -> None:
        """Take in more code. What follows a magic such as `%%time` comes separately."""
        code = compile(tree, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        self._follow(code)
        self.writes.update(assigned(tree.body))
        for node in ast.walk(tree):
            if isinstance(node, _IMPORTS):
                self.imports |= {(a.asname or a.name).partition(".")[0] for a in node.names}
            # `rows["x"] = ...` changes `rows` without binding the name again.
            elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                base = node.value.value if isinstance(node.value, ast.Attribute) else node.value
                self.writes |= {getattr(base, "id", "")} & self.needs
        self.meaning += "".join(ast.dump(s) for s in tree.body if not isinstance(s, _IMPORTS))

    def _follow(self, code: CodeType) -> None:
        """Bytecode has the order, the scopes and the branches worked out."""
        sure, at_target = set(self.writes), dict[int, set[str]]()
        functions: dict[str, set[str]] = {}
        for step in dis.get_instructions(code):
            sure &= at_target.get(step.offset, sure)
            if step.opcode in dis.hasjrel:
                at_target[step.argval] = sure & at_target.get(step.argval, sure)
            elif step.opname in ("STORE_NAME", "STORE_GLOBAL"):
                self.may_write.add(step.argval)
                sure.add(step.argval)
            elif isinstance(step.argval, CodeType) and _is_def(step.argval):
                # A function reads nothing until it is used.
                functions[step.argval.co_name] = globals_of(step.argval)
            else:
                names = _read_by(step)
                while used := names & functions.keys():
                    names = names.union(*map(functions.pop, used))
                self.written_before |= {name: set(sure) for name in names - self.reads}
                self.reads |= names
                self.needs |= names - self.may_write
                self.may_need |= names - sure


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
    return set().union(*map(_read_by, dis.get_instructions(code)))


def _read_by(step: dis.Instruction) -> set[str]:
    if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
        return {step.argval}
    if isinstance(step.argval, CodeType):
        return globals_of(step.argval)
    if step.opname == "LOAD_CONST" and isinstance(step.argval, str):
        # pandas' `query` reads the variables that its text marks with @.
        return set(re.findall(r"(?<!\w)@(\w+)", step.argval))
    return set()


def _is_def(code: CodeType) -> bool:
    """Not a lambda, a comprehension or the body of a class."""
    return code.co_name.isidentifier() and bool(code.co_flags & inspect.CO_OPTIMIZED)
