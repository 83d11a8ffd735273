"""What can be told of a Python file without running it."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from swaw_async.protocol.programs.dependencies import has_header

# Any other line, such as `uv run --with rich`, says more than swaw would do, and so is followed.
_is_python_line = re.compile(
    rb"#!.*(?:[/ ](?:python|pypy)[0-9.]*t?(?: .*)?|[/ ]uv run(?: --?(?:script|quiet|s|q))*)"
).fullmatch


class Import(NamedTuple):
    """`level` counts the dots before a relative name. `members` are the names after `import`."""

    name: str
    level: int = 0
    members: tuple[str, ...] = ()


def first_line(source: bytes) -> bytes:
    return source[:1024].removeprefix(b"\xef\xbb\xbf").partition(b"\n")[0].rstrip()


def is_python(path: str, source: bytes) -> bool:
    if (line := first_line(source)).startswith(b"#!"):
        return bool(_is_python_line(line)) and b"\0" not in source
    return path.lower().endswith(".py") or (b"\0" not in source and bool(has_header(source)))


def parse_python(source: bytes) -> ast.Module | None:
    """None if this Python cannot read it. A later one, which the script may ask for, might."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def syntax_fault(source: bytes) -> str | None:
    """None also for a script that asks for a Python, as it may be written for a later one."""
    if b"requires-python" in source:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except SyntaxError as error:
        return f"{error.msg}, in line {error.lineno}"
    except (ValueError, RecursionError, MemoryError):
        return "it has a NUL, or is nested too deeply"
    return None


def imports_of(source: bytes) -> Iterator[Import]:
    tree = parse_python(source)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from (Import(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield Import(node.module or "", node.level, tuple(one.name for one in node.names))


def has_main_guard(source: bytes) -> bool:
    return bool(
        re.search(rb"""(?m)^if\b.*(__name__.*['"]__main__|__main__['"].*__name__)""", source)
    )


def works_when_run(source: bytes) -> bool:
    """Whether it does more at its top level than define and assign."""
    tree = parse_python(source)
    pending = list(tree.body) if tree else []
    while pending:
        node = pending.pop()
        if isinstance(node, ast.For | ast.While | ast.With):
            return True
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if not ast.unparse(node.value.func).startswith(("sys.path.", "logging.", "warnings.")):
                return True
        elif isinstance(node, ast.If | ast.Try):
            pending += [*node.body, *node.orelse]
    return False


def docstring_of(source: bytes) -> str | None:
    tree = parse_python(source)
    return ast.get_docstring(tree) if tree else None
