"""The thin client needs nothing but the standard library, on every platform."""

import ast
import sys

from tests.support import REPOSITORY


def test_the_client_imports_no_other_package():
    imported = set()
    for file in (REPOSITORY / "swaw_async" / "client").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"swaw_async"}
