"""What the user set, and where. It travels with the config, so that any step can save or report it."""

from collections.abc import Iterator, Sequence
from typing import Any

from clickrank.schema.section import Section

Path = tuple[str, ...]
"""The keys that lead to a setting. A column is found by its name."""


class Origins(Section):
    """Two configs with the same settings are equal, wherever those came from."""

    settings: dict[str, Any] = {}
    """The file's settings with the options applied, without any default."""
    file: str | None = None
    """The user's config file: this run's, or that of the run which saved the config."""
    saved: bool = False
    """Whether the settings come from the work folder's saved config."""
    options: tuple[Path, ...] = ()
    """The settings that the command line gave."""
    recorded: tuple[tuple[Path, str], ...] = ()
    """The settings that the ledger overrides, each with the command that recorded it."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Origins)

    def is_option(self, path: Path) -> bool:
        return overlaps(path, self.options)

    def is_set(self, path: Path) -> bool:
        return overlaps(path, list(leaves(self.settings)))

    def unset(self, paths: Sequence[Path]) -> "Origins":
        """As if the user had never set these."""
        options = tuple(path for path in self.options if not overlaps(path, paths))
        return self.model_copy(update={"settings": without(self.settings, paths), "options": options})

    def by_source(self) -> dict[str, list[str]]:
        """The dotted keys that each source decides. All other settings are the preset's."""
        base = "the saved config" if self.saved else self.file or "the command line"
        sources = {path: base for path in leaves(self.settings) if path != ("format_version",)}
        sources |= dict.fromkeys(self.options, "the command line") | dict(self.recorded)
        keys: dict[str, list[str]] = {}
        for path, source in sources.items():
            keys.setdefault(source, []).append(".".join(path))
        return keys


def leaves(value: Any, path: Path = ()) -> Iterator[Path]:
    """The path of each setting in a tree of sections."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from leaves(inner, (*path, key))
    elif path:
        yield path


def overlaps(path: Path, others: Sequence[Path]) -> bool:
    """Whether one of `others` is `path`, holds it, or lies inside it."""
    return any(path[: len(other)] == other[: len(path)] for other in others)


def without(tree: dict[str, Any], paths: Sequence[Path]) -> dict[str, Any]:
    kept = {}
    for key, value in tree.items():
        if not overlaps((key,), paths):
            kept[key] = value
        elif (key,) not in paths and (inner := without(value, [p[1:] for p in paths if p[0] == key])):
            kept[key] = inner
    return kept
