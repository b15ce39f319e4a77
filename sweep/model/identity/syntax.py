"""Two hashes of one function's code, both blind to docstrings, comments and layout."""

import ast
import dis
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from sweep.hashing import short_hash

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_REMARKS = {"annotation", "returns", "decorator_list", "type_comment", "kind", "ctx"}
# These depend on the layout, or on what else was compiled with the function.
_PADDING = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "PRECALL"}


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def bytecode_hash(code: CodeType) -> str:
    """Of what really runs. It can be compared only within one version of Python."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    offsets = [step.offset for step in steps]

    def argument(step: dis.Instruction) -> Any:
        if step.opcode in dis.hasjrel:  # a jump's target, counted in the steps that are kept
            return sum(offset < step.argval for offset in offsets)
        is_constant = step.opcode in dis.hasconst
        value = code.co_consts[step.arg or 0] if is_constant else step.argval
        if isinstance(value, CodeType):
            return bytecode_hash(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    listing = [(step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument(step)) for step in steps]
    return short_hash(repr((code.co_varnames[: code.co_argcount], listing)))


def source_hash(code: CodeType) -> str | None:
    """Of the syntax tree, which is the same in every Python. None if the source is not at hand."""
    found = definitions(code)
    return short_hash(repr([_outline([node.args, node.body]) for node in found])) if found else None


def definitions(code: CodeType) -> list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda]:
    """The functions that start on the code's first line, unless the file has changed since."""
    linecache.checkcache(code.co_filename)
    try:
        tree, compiled = _parsed("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return []
    line, loaded = code.co_firstlineno, bytecode_hash(code)
    there = [other for other in nested(compiled) if other.co_firstlineno == line]
    if loaded not in map(bytecode_hash, there):
        return []
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, _FUNCTIONS)
        and min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) == line
    ]


@lru_cache(maxsize=8)
def _parsed(text: str) -> tuple[ast.Module, CodeType]:
    with warnings.catch_warnings(action="ignore"):  # they were shown when the file was imported
        return ast.parse(text), compile(text, "<source>", "exec", dont_inherit=True)


def is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _outline(node: Any) -> Any:
    """The tree as lists. `ast.dump` will not do: versions differ in the empty fields they have."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not is_docstring(item)]
    if isinstance(node, ast.JoinedStr):  # some versions pad an f-string with empty pieces
        return [_outline(piece) for piece in node.values if getattr(piece, "value", None) != ""]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: value for name, value in ast.iter_fields(node) if name not in _REMARKS}
    filled = [(name, _outline(value)) for name, value in fields.items() if value not in (None, [])]
    return [type(node).__name__, sorted(filled)]
