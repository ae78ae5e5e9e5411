"""The hatchling hook that adds libmuster and the extension module to the wheel.

It compiles only the client library, so it needs neither autotools nor the daemons' dependencies.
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

# The folders of src that Makefile.am links into libmuster. The slowest to compile comes first.
FOLDERS = ["lib/comm", "lib/client", "lib/api", "lib/nccl", "lib/cuda", "util", "wire", "table"]

CXX_FLAGS = ["-std=c++20", "-O2", "-fPIC", "-pthread", "-fopenmp-simd", "-ffunction-sections"]
CXX_FLAGS += ["-fdata-sections", "-fno-semantic-interposition", "-Iinclude", "-Isrc"]
# A process uses the first libstdc++.so that it loads, and PyTorch may need a newer one than the
# system's. So libmuster gets a static copy, which the version script hides.
LINK_FLAGS = ["-shared", "-pthread", "-s", "-static-libstdc++", "-static-libgcc", "-ldl"]
LINK_FLAGS += ["-Wl,--gc-sections,-z,defs,--version-script=src/lib/api/libmuster.map"]

CXX_PROBE = "#include <bit>\n#include <fmt/core.h>\nint zero = std::bit_cast<int>(0.0f);\n"
NEEDS_CXX = (
    "building muster-slurm needs g++ 11 or clang++ 14, or newer, and the headers of fmt: "
    "g++ and libfmt-dev on Debian; gcc-c++, libstdc++-static and fmt-devel on Fedora"
)
NEEDS_PYTHON_HEADERS = (
    "building muster-slurm needs a C compiler and the headers of Python {0}: "
    "gcc and python{0}-dev on Debian; gcc and python3-devel or python{0}-devel on Fedora and RHEL"
).format(sysconfig.get_python_version())

# Free-threaded Python has no stable ABI, so a wheel built there is for that version only.
USE_STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")


def from_environment(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable) or default)


class Builder:
    """Compiles the sources under `top`. All output goes into `work`."""

    def __init__(self, top: Path, work: Path) -> None:
        self.top = top
        self.work = work

    def run(self, *command: str | Path) -> None:
        subprocess.run(command, cwd=self.top, check=True)

    def compile(self, compiler: list[str], name: str, text: str) -> Path:
        source = self.work / name
        source.write_text(text)
        self.run(*compiler, "-c", source, "-o", source.with_suffix(".o"))
        return source.with_suffix(".o")

    def require(self, compiler: list[str], name: str, text: str, advice: str) -> None:
        """Ends the build with `advice` unless `text` compiles."""
        try:
            self.compile(compiler, name, text)
        except (OSError, subprocess.CalledProcessError):
            raise SystemExit(advice) from None

    def build_library(self, version: str) -> Path:
        """Compiles each folder as one unit, as Makefile.am does, which is much faster."""
        cxx = from_environment("CXX", "c++")
        compiler = [*cxx, *CXX_FLAGS, f'-DMUSTER_VERSION="{version}"']
        compiler += from_environment("CPPFLAGS") + from_environment("CXXFLAGS")
        self.require(compiler, "probe.cpp", CXX_PROBE, NEEDS_CXX)

        def compile_folder(folder: str) -> Path:
            sources = sorted((self.top / "src" / folder).glob("*.cpp"))
            unit = "".join(f'#include "{folder}/{source.name}"\n' for source in sources)
            return self.compile(compiler, folder.replace("/", "-") + ".cpp", unit)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compile_folder, FOLDERS))
        library = self.work / "libmuster.so"
        self.run(*cxx, *objects, *LINK_FLAGS, *from_environment("LDFLAGS"), "-o", library)
        return library

    def build_extension(self) -> Path:
        cc = from_environment("CC", "cc")
        compiler = [*cc, "-std=gnu11", "-O2", "-fPIC", "-Iinclude"]
        compiler += [f"-I{sysconfig.get_path(name)}" for name in ("include", "platinclude")]
        compiler += ["-DPy_LIMITED_API=0x03090000"] if USE_STABLE_ABI else []
        compiler += from_environment("CPPFLAGS") + from_environment("CFLAGS")
        self.require(compiler, "probe.c", "#include <Python.h>\n", NEEDS_PYTHON_HEADERS)

        # The extension must load the wheel's libmuster, never an installed libmuster.so.1. So it is
        # linked against an empty library with another soname, and gets an RPATH, which unlike a
        # RUNPATH takes precedence over LD_LIBRARY_PATH.
        stub = self.work / "stub.so"
        self.run(*compiler, "-shared", "-Wl,-soname,libmuster.so", "-xc", os.devnull, "-o", stub)
        suffix = ".abi3.so" if USE_STABLE_ABI else sysconfig.get_config_var("EXT_SUFFIX")
        extension = self.work / f"_native{suffix}"
        flags = ["-shared", "-s", "-Wl,-rpath,$ORIGIN", *from_environment("LDFLAGS")]
        flags += ["-Wl,--disable-new-dtags,--no-as-needed"]
        self.run(*compiler, "src/python/native.c", *flags, stub, "-o", extension)
        return extension


class NativeBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("muster-slurm has a compiled part: install it without --editable")
        self.work = tempfile.TemporaryDirectory()
        builder = Builder(Path(self.root), Path(self.work.name))
        # The extension is first, so that missing headers are reported before the long compilation.
        extension = builder.build_extension()
        if prebuilt := os.environ.get("MUSTER_WHEEL_LIBRARY"):
            library = Path(shutil.copy(prebuilt, builder.work / "libmuster.so"))
        else:
            library = builder.build_library(self.metadata.version)
        for file in extension, library:
            build_data["force_include"][str(file)] = f"muster/{file.name}"
        build_data["pure_python"] = False
        if USE_STABLE_ABI:
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["tag"] = f"cp39-abi3-{platform}"
        else:
            build_data["infer_tag"] = True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.work.cleanup()
