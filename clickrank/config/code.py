"""The `code` section: the user's own functions, and their source."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from clickrank import storage
from clickrank.errors import ConfigError
from clickrank.schema.columns import MAX_LIST_LENGTH, Column
from clickrank.schema.section import Section
from clickrank.storage.store import digest
from clickrank.user_code.loading import UserFunction
from clickrank.user_code.sources import Reference, definition, read_sources

MAX_SOURCE_BYTES = 256 << 10
_BUILT_IN_METRICS = (
    *("auc", "log_loss", "calibration", "pr_auc", "normalized_entropy", "group_auc", "ndcg"),
    *("rmse", "mae", "r2"),
)
_SINGLE = ("model", "preprocessing", "example_gen")
_LISTS = ("gate_rules", "components")


def _checked(text: str) -> str:
    Reference.parse(text)
    return text


Function = Annotated[str, AfterValidator(_checked)]


class DerivedColumn(Section):
    """A column that `code.preprocessing` computes."""

    name: str = Field(min_length=1)
    """Its key in what the function returns."""
    kind: Literal["dense", "categorical", "multi_hot"]
    """It is encoded as a log's column of this kind is, and `features.columns` can name it."""
    width: int = Field(1, ge=1, le=MAX_LIST_LENGTH)
    """For a dense column: how many numbers it holds."""
    max_length: int = Field(16, ge=1, le=MAX_LIST_LENGTH)
    """For a multi-hot column: the model sees the first this many ids."""

    @property
    def column(self) -> Column:
        return Column(**self.model_dump(), canonical=False)

    @model_validator(mode="after")
    def _is_a_column(self) -> Self:
        if self.width > 1 and self.kind != "dense":
            raise ValueError(f"only a dense column has a width; {self.name!r} is {self.kind}")
        return self


class Source(Section):
    """The text of a function's module, and of the user's modules that it imports."""

    folder: str
    """Where it was read from."""
    files: dict[str, str]
    """The text, by path below that folder."""


class CodeConfig(Section):
    """Your own functions, each named as `FILE.py:NAME` or by its dotted path."""

    model: Function | None = None
    """`f(embeddings, dense)` gives the logits, in place of the deep part's layers."""
    preprocessing: Function | None = None
    """A tf.Transform `preprocessing_fn`, which adds or replaces columns before the encoders."""
    derived: tuple[DerivedColumn, ...] = ()
    """The columns that `preprocessing` adds."""
    metrics: dict[str, Function] = {}
    """By name: `f(labels, probabilities, weights)` gives a number."""
    gate_rules: tuple[Function, ...] = ()
    """`f(figures)` gives a reason to hold the model, or None."""
    components: tuple[Function, ...] = ()
    """`f(steps)` gives further TFX components."""
    example_gen: Function | None = None
    """`f(start, end)` gives a stock ExampleGen that exports one period into `data.path`."""
    sources: dict[str, Source] = {}
    """Filled in as the config loads, by file or module. A stored copy stands in for a file that is gone."""

    @field_validator("metrics")
    @classmethod
    def _plain_names(cls, metrics: dict[str, str]) -> dict[str, str]:
        for name in metrics:
            if not (name.isascii() and name.isidentifier()) or name in _BUILT_IN_METRICS:
                raise ValueError(f"a name is letters, digits and _, and no built-in metric's; found {name!r}")
        return metrics

    @model_validator(mode="after")
    def _derives(self) -> Self:
        if self.derived and not self.preprocessing:
            raise ValueError("derived needs code.preprocessing, which computes those columns")
        return self

    def named(self) -> dict[str, str]:
        """Every function that is set, by its key below `code`, such as `model` or `gate_rules.0`."""
        names = {key: getattr(self, key) for key in _SINGLE if getattr(self, key)}
        names |= {f"metrics.{name}": text for name, text in self.metrics.items()}
        return names | {f"{key}.{at}": text for key in _LISTS for at, text in enumerate(getattr(self, key))}

    def function(self, key: str) -> UserFunction:
        """The function that `key` of `named` stands for. None of its code runs until it is called."""
        reference = Reference.parse(self.named()[key])
        if not (source := self.sources.get(reference.place)):
            where = "as a text file" if reference.is_file else "beside the config or on Python's path"
            raise ConfigError(f"code.{key}: {reference.place} cannot be read {where}.")
        if (size := sum(map(len, source.files.values()))) > MAX_SOURCE_BYTES:
            raise ConfigError(
                f"code.{key}: {reference.place} and the modules that it imports hold {size >> 10:,} KB, and "
                f"the limit is {MAX_SOURCE_BYTES >> 10}. Install them as a package, and name a small file "
                "that imports it."
            )
        return UserFunction(f"code.{key}", reference, source.folder, source.files)

    def functions(self, section: str = "") -> Iterator[UserFunction]:
        """Those of one list or mapping, such as `gate_rules`. By default all."""
        return (self.function(key) for key in self.named() if key.startswith(section))

    def fingerprint(self, key: str) -> str | None:
        """A digest of the function's text, wherever that lies. None if no function is named."""
        if key not in self.named():
            return None
        function = self.function(key)
        return digest(function.reference.module, function.reference.function, function.files)

    def meaning(self, key: str) -> str | None:
        """As `fingerprint`, but unmoved by comments, layout and other functions of the same file."""
        if key not in self.named():
            return None
        function = self.function(key)
        return f"{function.reference.function} {digest(definition(function.reference, function.files))[:8]}"

    def with_recipe(self, other: "CodeConfig") -> Self:
        """This section with the functions that shape `other`'s model, and with their text as it was then."""
        shaping = {key: getattr(other, key) for key in ("model", "preprocessing", "derived")}
        merged = self.model_copy(update=shaping)
        theirs = {Reference.parse(text).place for text in (other.model, other.preprocessing) if text}
        sources = self.sources | {place: other.sources[place] for place in theirs & set(other.sources)}
        places = {Reference.parse(text).place for text in merged.named().values()}
        return merged.model_copy(update={"sources": {p: sources[p] for p in sorted(places & set(sources))}})

    def with_sources(self, folders: list[str]) -> Self:
        """This section with the present text of its functions. Dotted paths are looked for in `folders`."""
        sources = {}
        for reference in map(Reference.parse, self.named().values()):
            kept = self.sources.get(reference.place)
            found = read_sources(reference, [kept.folder, *folders] if kept else folders)
            if source := Source(folder=found[0], files=found[1]) if found else kept:
                sources[reference.place] = source
        return self.model_copy(update={"sources": sources})


def anchor_files(section: Any, folder: str) -> Any:
    """The unchecked settings of the section, with the paths of its files made absolute."""

    def anchored(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: anchored(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(anchored, value))
        file, _, name = value.rpartition(":") if isinstance(value, str) else ("", "", "")
        return (
            f"{storage.absolute(file, folder)}:{name}" if file.endswith(".py") and "\0" not in file else value
        )

    named = (*_SINGLE, *_LISTS, "metrics")
    if not isinstance(section, dict):
        return section
    return {key: anchored(value) if key in named else value for key, value in section.items()}
