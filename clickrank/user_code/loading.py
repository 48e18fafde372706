"""Runs the user's functions from their source text.

Each version of the source is a package of its own, named by its digest. So one process can hold two versions,
as an experiment or a notebook does, and a file called `trainer.py` hides nothing of ours.
"""

import builtins
import contextlib
import importlib
import importlib.abc
import linecache
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from clickrank import storage
from clickrank.errors import ClickrankError, ConfigError
from clickrank.storage.store import digest
from clickrank.user_code.sources import OWN_PACKAGES, Files, Reference, paths_of


@dataclass(frozen=True)
class UserFunction:
    """A function that a config names. Whatever it raises becomes a `ConfigError` with its file and line."""

    key: str
    """The setting that names it."""
    reference: Reference
    folder: str
    files: Files

    def __str__(self) -> str:
        return f"{self.key} ({self.reference.function})"

    @property
    def package(self) -> str:
        return f"clickrank_user_code_{digest(self.files)}"

    def load(self) -> Any:
        """Runs the function's module, once in a process, and returns the function."""
        if self.package not in sys.modules:
            sys.meta_path.insert(0, _Importer(self.package, self.folder, self.files))
        with self.explaining():
            module = importlib.import_module(f"{self.package}.{self.reference.module}")
        if not callable(function := getattr(module, self.reference.function, None)):
            raise ConfigError(
                f"{self.key}: {self.reference.place} has no function {self.reference.function}."
            )
        return function

    def __call__(self, *arguments: Any) -> Any:
        function = self.load()
        with self.explaining():
            return function(*arguments)

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except ClickrankError:
            raise
        except (Exception, SystemExit) as error:
            places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
            cause = " ".join(str(error).split())[:600]
            if isinstance(error, SyntaxError):
                places, cause = [*places, (str(error.filename), error.lineno)], error.msg
            prefix = f"<{self.package}>/"
            own = [f"{file.removeprefix(prefix)}:{line}" for file, line in places if file.startswith(prefix)]
            where = storage.join(self.folder, own[-1]) if own else self.reference.place
            raise ConfigError(f"{self.key}: {where}: {type(error).__name__}: {cause}") from error


@dataclass(frozen=True)
class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    package: str
    folder: str
    files: Files

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, module = fullname.partition(".")
        if package != self.package:
            return None
        below = module.replace(".", "/") + "/" * bool(module)
        is_package = any(name.startswith(below) for name in self.files)
        if not (is_package or self._file_of(module)):
            return None
        spec = ModuleSpec(fullname, self, is_package=is_package)
        if is_package and module:  # Compiled modules of an installed package are still found in their place.
            spec.submodule_search_locations = [storage.join(self.folder, below)]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        if path := self._file_of(module.__name__.partition(".")[2]):
            text, name = self.files[path], f"<{self.package}>/{path}"
            linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)  # For tracebacks.
            module.__file__ = storage.join(self.folder, path)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(text, name, "exec"), vars(module))

    def _file_of(self, module: str) -> str | None:
        return next((path for path in paths_of(module) if path in self.files), None)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """An absolute import of one of these files gets this version of it."""
        top = name.partition(".")[0]
        is_foreign = top in OWN_PACKAGES or top in sys.stdlib_module_names
        if level or is_foreign or not self.find_spec(f"{self.package}.{top}"):
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]
