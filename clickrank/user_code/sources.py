"""Reads the source of a function that a config names, with the user's modules that it imports.

Nothing here runs that source.
"""

import ast
import contextlib
import importlib.util
import keyword
import os
import posixpath
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from clickrank import storage

OWN_PACKAGES = (
    "clickrank",
    "clickrank_app",
    "clickrank_steps",
    "components",
    "pipeline",
    "trainer",
    "transforms",
)
_INSTALLED = ("site-packages", "dist-packages")

Files = Mapping[str, str]
"""Source text, by path below the folder that imports start from."""


class Reference(NamedTuple):
    """A function's name in a config."""

    place: str
    """A `.py` file, or a module's dotted path."""
    function: str

    @classmethod
    def parse(cls, text: str) -> "Reference":
        """Takes `FILE.py:NAME`, `MODULE:NAME` or `MODULE.NAME`. Raises `ValueError` for anything else."""
        place, _, function = text.rpartition(":" if ":" in text else ".")
        reference = cls(place, function)
        names = [function] + ([] if reference.is_file else place.split("."))
        if text.endswith(".py") or "\0" in text or not all(map(_is_name, names)):
            raise ValueError("must name a function, such as my_file.py:network or my_package.models.network")
        return reference

    @property
    def is_file(self) -> bool:
        return self.place.endswith(".py")

    @property
    def module(self) -> str:
        """Its dotted path among its `Files`."""
        return posixpath.basename(self.place)[:-3].replace(".", "_") if self.is_file else self.place


def paths_of(module: str) -> tuple[str, str]:
    """Where a module may be among `Files`: as a package, and as a plain file."""
    stem = module.replace(".", "/")
    return f"{stem}/__init__.py", f"{stem}.py"


def read_sources(reference: Reference, folders: list[str]) -> tuple[str, dict[str, str]] | None:
    """The folder that the function's imports start from, and its `Files`. None if it cannot be read.

    A dotted path is looked for in `folders`, and then where Python would import it from.
    """
    if reference.is_file:
        root, text = posixpath.dirname(reference.place), _read(reference.place)
        if text is None:
            return None
        return root, _with_imports(root, {paths_of(reference.module)[1]: text}, only=None)
    top = reference.module.partition(".")[0]
    for root in [*folders, *_import_roots(top)]:
        files = dict(_module_files(root, reference.module))
        if any(path in files for path in paths_of(reference.module)):
            return root, _with_imports(root, files, only=top if root.endswith(_INSTALLED) else None)
    return None


def definition(reference: Reference, files: Files) -> list[str]:
    """The syntax trees that the function depends on. Comments, layout and other functions are left out."""
    own = next(path for path in paths_of(reference.module) if path in files)
    statements, used = _parse(files[own]).body, {reference.function}
    kept: set[int] = set()
    while added := [
        at
        for at, statement in enumerate(statements)
        if at not in kept and ((names := _defined_by(statement)) is None or names & used)
    ]:
        kept.update(added)
        used |= {node.id for at in added for node in ast.walk(statements[at]) if isinstance(node, ast.Name)}
    trees = [
        # An import line changes with the other functions that it serves.
        f"{getattr(statement, 'module', '')} {[a.name for a in statement.names if _bound(a) in used | {'*'}]}"
        if isinstance(statement, ast.Import | ast.ImportFrom)
        else ast.dump(statement)
        for statement in (statements[at] for at in sorted(kept))
    ]
    return trees + [ast.dump(_parse(files[path])) for path in sorted(files) if path != own]


def _defined_by(statement: ast.stmt) -> set[str] | None:
    """The names that a statement defines. None if it may do more than that."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return None if statement.names[0].name == "*" else set(map(_bound, statement.names))
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return set()
    if isinstance(statement, ast.Assign) and all(isinstance(t, ast.Name) for t in statement.targets):
        constant = not any(isinstance(node, ast.Call) for node in ast.walk(statement.value))
        return set(map(ast.unparse, statement.targets)) if constant else None
    return None


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _read(uri: str) -> str | None:
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        return importlib.util.decode_source(storage.read_bytes(uri))
    return None


def _parse(text: str) -> ast.Module:
    """A broken file is reported when it is run, so that `serve` and `status` are not stopped by it."""
    with contextlib.suppress(SyntaxError, ValueError):
        return ast.parse(text)
    return ast.Module([], [])


def _import_roots(top: str) -> list[str]:
    """Finding a top-level module runs nothing. Finding one below it would import its package."""
    spec = None if top == "__main__" else importlib.util.find_spec(top)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [os.path.dirname(place) for place in places if os.path.isabs(place)]


def _module_files(root: str, module: str) -> Iterator[tuple[str, str]]:
    """The module's own file, and those of the packages above it."""
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):
        for path in paths_of(".".join(parts[:depth])):
            if (text := _read(storage.join(root, path))) is not None:
                yield path, text
                break


def _with_imports(root: str, files: dict[str, str], only: str | None) -> dict[str, str]:
    """`files`, and all below `root` that they import. With `only`, just from that package."""
    waiting, seen = list(files), set[str]()
    while waiting:
        path = waiting.pop()
        for module in sorted(set(_imports(path, files[path])) - seen):
            seen.add(module)
            top = module.partition(".")[0]
            if top in OWN_PACKAGES or top in sys.stdlib_module_names or top != (only or top):
                continue
            found = {name: text for name, text in _module_files(root, module) if name not in files}
            files |= found
            waiting += found
    return dict(sorted(files.items()))


def _imports(path: str, text: str) -> Iterator[str]:
    """Every module that the file's import statements may mean."""
    package = path.split("/")[:-1]
    for node in ast.walk(_parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            yield from (".".join(filter(None, [*above, node.module, alias.name])) for alias in node.names)
