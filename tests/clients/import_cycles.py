"""import_cycles.py FOLDER: fails if the modules of the package in FOLDER import each other.

Imports inside functions count too.
"""

import ast
import graphlib
import sys
from pathlib import Path

package = Path(sys.argv[1])
modules = {path.name.partition(".")[0] for path in package.iterdir()}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = f"{package.name}.{node.module or ''}" if node.level else node.module
            yield from (f"{source.rstrip('.')}.{alias.name}" for alias in node.names)


def imported_modules(path):
    for name in imported_names(path):
        top, module, *_ = f"{name}.".split(".")
        if top == package.name:
            yield module if module in modules else "__init__"


imports = {path.stem: set(imported_modules(path)) for path in package.glob("*.py")}
assert any(imports.values()), f"found no imports in {package}"
graphlib.TopologicalSorter(imports).prepare()
