"""The build hook that puts libmuster into the wheel.

It compiles the client's sources alone, so that it needs a compiler and fmt's headers, but neither
autotools nor what the daemons need.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LAYERS = ["util", "wire", "table", "lib/client", "lib/comm", "lib/cuda", "lib/nccl", "lib/api"]

COMPILE = ["-std=c++20", "-O2", "-fPIC", "-pthread", "-fopenmp-simd", "-ffunction-sections"]
COMPILE += ["-fdata-sections", "-fno-semantic-interposition", "-Iinclude", "-Isrc"]
# A process has one libstdc++.so, the first that is loaded, and PyTorch may need a newer one than
# the system's. So the library has a copy of its own, which the version script hides.
LINK = ["-shared", "-pthread", "-s", "-static-libstdc++", "-static-libgcc", "-Wl,--gc-sections"]
LINK += ["-Wl,--version-script=src/lib/api/libmuster.map", "-Wl,-z,defs", "-ldl"]

PROBE = "#include <bit>\n#include <fmt/core.h>\nint zero = std::bit_cast<int>(0.0f);\n"
NEEDS = (
    "building muster-slurm needs g++ 11 or clang++ 14, or newer, and the headers of fmt: "
    "g++ and libfmt-dev on Debian; gcc-c++, libstdc++-static and fmt-devel on Fedora"
)


def words(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable) or default)


def compile_library(top: Path, version: str, library: Path) -> None:
    def run(*arguments: str) -> None:
        subprocess.run([*words("CXX", "c++"), *arguments], cwd=top, check=True)

    def compile_file(source: Path) -> str:
        target = str(library.with_name(f"{source.parent.name}-{source.stem}.o"))
        flags = [*COMPILE, f'-DMUSTER_VERSION="{version}"', *words("CPPFLAGS"), *words("CXXFLAGS")]
        run(*flags, "-c", str(source), "-o", target)
        return target

    probe = library.with_name("probe.cpp")
    probe.write_text(PROBE)
    try:
        compile_file(probe)
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(NEEDS) from None

    sources = [
        source.relative_to(top)
        for layer in LAYERS
        for source in sorted((top / "src" / layer).glob("*.cpp"))
    ]
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        objects = list(pool.map(compile_file, sources))
    run(*objects, *LINK, *words("LDFLAGS"), "-o", str(library))


class LibraryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("muster-slurm has a compiled part: install it without --editable")
        self.folder = tempfile.TemporaryDirectory()
        library = Path(self.folder.name, "libmuster.so")
        if built := os.environ.get("MUSTER_WHEEL_LIBRARY"):
            shutil.copy(built, library)
        else:
            compile_library(Path(self.root), self.metadata.version, library)
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["force_include"][str(library)] = "muster/libmuster.so"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
