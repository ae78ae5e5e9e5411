"""Prints everything that a program written against muster can depend on, a line for each thing.

It needs PREFIX to be an installed muster. The wire formats have golden files instead.
"""

import ast
import os
import re
import subprocess
from pathlib import Path

PREFIX = Path(os.environ["PREFIX"])
MUSTER = PREFIX / "bin/muster"
TOP = Path(__file__).parent.parent.parent


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def c_declarations():
    for name in ("muster.h", "nccl.h"):
        text = (PREFIX / "include/muster" / name).read_text()
        text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
        yield from re.findall(r"^#define MUSTER_\w+ .*\S", text, flags=re.M)
        text = re.sub(r'^(#.*|extern "C" \{|\})$', "", text, flags=re.M)
        for declaration in re.findall(r"(?:[^;{]|\{[^}]*\})+;", text):
            declaration = " ".join(declaration.split())
            if enum := re.fullmatch(r"(?:typedef )?enum \w* ?\{(.*)\} ?(\w*);", declaration):
                yield from (f"enum {enum[2]}: {each.strip()}" for each in enum[1].split(","))
            else:
                yield declaration


def cpp_members():
    dump = output_of(
        *("clang++", "-std=c++20", "-fsyntax-only", "-fno-color-diagnostics", "-x", "c++"),
        *("-Xclang", "-ast-dump", "-Xclang", "-ast-dump-filter=muster", f"-I{PREFIX}/include"),
        PREFIX / "include/muster/muster.hpp",
    )
    owner, public = None, False
    for line in dump.splitlines():
        if record := re.match(r"[|`]-CXXRecordDecl .* (class|struct) (\w+) definition", line):
            owner, public = record[2], record[1] == "struct"
        elif re.match(r"[|`]-|Dumping", line):
            owner = None
        elif access := re.match(r"..[|`]-AccessSpecDecl .* (\w+)$", line):
            public = access[1] == "public"
        elif owner and public and " implicit " not in line:
            kinds = "CXXMethod|CXXConstructor|CXXConversion|Field"
            if member := re.match(rf"..(?:..)?[|`]-(?:{kinds})Decl .*? (\S+) '([^']*)'", line):
                yield f"{owner}::{member[1]}: {member[2]}"


def command_line():
    listed = output_of(MUSTER, "--help").split("Subcommands:")[1].split("\n\n")[0]
    for command in re.findall(r"^  (\w+)", listed, flags=re.M):
        text = output_of(MUSTER, command, "--help")
        for options in re.findall(r"^  (-\S+)", text, flags=re.M):
            yield from (f"muster {command} {option}" for option in options.split(","))
        settings = text.partition("Settings:")[2]
        yield from (f"setting {name}" for name in re.findall(r"^  ([\w-]+)", settings, flags=re.M))


def variables():
    settings = "--muster=env=torch+paddle+vw"
    listed = output_of(MUSTER, "run", "-n2", settings, "env", env={"PATH": os.defpath})
    return (f"variable {name}" for name in re.findall(r"^(?!PATH=)(\w+)=", listed, flags=re.M))


def python_names(nodes, scope):
    for node in nodes:
        name = getattr(node, "name", "_")
        if name.startswith("_") and not name.endswith("__"):
            continue
        if isinstance(node, ast.ClassDef):
            yield f"class {scope}.{name}"
            yield from python_names(node.body, f"{scope}.{name}")
        else:
            yield f"def {scope}.{name}({ast.unparse(node.args)})"


def python_api():
    """What each public module defines, and what it imports from the package's private modules."""
    package = TOP / "src/python/muster"
    for path in [package / "__init__.py", *package.glob("[!_]*.py")]:
        scope = f"muster.{path.stem}".removesuffix(".__init__")
        nodes = ast.parse(path.read_text()).body
        exported = next(
            ast.literal_eval(node.value)
            for node in nodes
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        )
        yield from python_names(nodes, scope)
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.level == 1:
                names = {alias.name for alias in node.names}.intersection(exported)
                source = ast.parse((package / f"{node.module}.py").read_text()).body
                definitions = [each for each in source if getattr(each, "name", None) in names]
                yield from python_names(definitions, scope)


if __name__ == "__main__":
    parts = (c_declarations, cpp_members, command_line, variables, python_api)
    print(*sorted({line for part in parts for line in part()}), sep="\n")
