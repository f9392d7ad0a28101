"""Builds operators into an installable package, with setuptools."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import setuptools
from setuptools.command.build_ext import build_ext

from sampan.extension._build import build
from sampan.extension._loader import library_flags

__all__ = ["BuildExtension", "CUDAExtension", "CppExtension", "setup"]

_MODULE = '''"""Custom operators, which Sampan loads from the library beside this file."""

from pathlib import Path

from sampan.extension import open_library

_module = open_library(Path(__file__).with_name({library!r}), __name__)
__all__ = _module.__all__
globals().update({{name: getattr(_module, name) for name in __all__}})
'''
_SUFFIX = "_ops"


def CppExtension(sources: Sequence[str], name: str = "", **kwargs: Any) -> setuptools.Extension:
    """Describe a library of operators. The other arguments are those of setuptools' Extension."""
    if isinstance(flags := kwargs.get("extra_compile_args"), dict):
        kwargs["extra_compile_args"] = flags.get("cxx", [])
    return setuptools.Extension(name, list(sources), **kwargs)


# Its .cu files are left out, with a warning.
CUDAExtension = CppExtension


class BuildExtension(build_ext):
    """Builds each library, and writes the module that loads it."""

    def get_ext_filename(self, fullname: str) -> str:
        """Name the library so that Python imports the module, and not it."""
        return os.path.join(*fullname.split(".")) + f"{_SUFFIX}.so"

    def build_extension(self, ext: setuptools.Extension) -> None:
        """Compile one library."""
        flags = [
            f"-D{key}" if value is None else f"-D{key}={value}" for key, value in ext.define_macros
        ]
        flags += [*(f"-U{key}" for key in ext.undef_macros), *ext.extra_compile_args]
        linking = [
            *ext.extra_objects,
            *library_flags([*ext.library_dirs, *ext.runtime_library_dirs]),
        ]
        linking += [*(f"-l{library}" for library in ext.libraries), *ext.extra_link_args]
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(
            build([*ext.sources], self.build_temp, ext.include_dirs, flags, linking), target
        )
        self._write_module(ext)

    def copy_extensions_to_source(self) -> None:
        """Put the module beside an in-place build too."""
        super().copy_extensions_to_source()
        for ext in self.extensions:
            self._write_module(ext)

    def _write_module(self, ext: setuptools.Extension) -> None:
        target = Path(self.get_ext_fullpath(ext.name))
        module = target.with_name(f"{target.stem.removesuffix(_SUFFIX)}.py")
        module.write_text(_MODULE.format(library=target.name), encoding="utf-8")


def setup(**attributes: Any) -> None:
    """Do ``setuptools.setup``. An extension without a name is imported under the package's."""
    given = attributes.get("ext_modules", [])
    attributes["ext_modules"] = modules = given if isinstance(given, list) else [given]
    for module in modules:
        module.name = module.name or attributes["name"]
    attributes["cmdclass"] = {"build_ext": BuildExtension, **attributes.get("cmdclass", {})}
    setuptools.setup(**{"zip_safe": False, **attributes})
