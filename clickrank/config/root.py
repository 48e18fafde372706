"""The whole config, and the rules that span its sections."""

from typing import Self

from pydantic import ValidationError, model_validator

from clickrank.config.counters import MAX_COUNTERS
from clickrank.config.features import TokenEncoding
from clickrank.config.label_rules import check_label_settings, require_among
from clickrank.config.model_rules import check_model
from clickrank.config.sections import Sections


class Config(Sections):
    """Everything that a run needs to know."""

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if delay := self.data.label.delay:  # One setting with two names. The model is frozen, hence `vars`.
            vars(self)["window"] = self.window.model_copy(update={"label_delay": delay})
        inputs = [column.name for column in self.data.inputs]
        sliceable = [column.name for column in self.data.of_kind("categorical", "slice")]
        encoded = [column.name for column in self.encoded.inputs]
        names = [column.name.casefold() for column in self.encoded.all_columns]
        if taken := [c.name for c in self.code.derived if names.count(c.name.casefold()) > 1]:
            raise ValueError(f"code.derived: another column is named {taken[0]!r}. List only new ones")
        if self.code.model and not self.model.deep:
            raise ValueError("code.model: it takes the deep part's place, so it needs model.deep")
        if self.code.example_gen and self.data.query:
            raise ValueError("data.query: code.example_gen exports the periods too. Set only one")
        require_among("features.columns", list(self.features.columns), encoded, "an input column")
        require_among("checks.ignore", list(self.checks.ignore), inputs, "an input column")
        require_among("gate.slices", list(self.gate.slices), sliceable, "a categorical or slice column")
        self._check_counters()
        self._check_encodings()
        check_label_settings(self)
        check_model(self)
        return self

    def _check_counters(self) -> None:
        categorical = [column.name for column in self.data.of_kind("categorical")]
        require_among(
            "counters.columns", list(self.counters.columns or ()), categorical, "a categorical column"
        )
        paired = [name for pair in self.counters.pairs for name in pair]
        require_among("counters.pairs", paired, categorical, "a categorical column")
        self._check_live_counts()
        if self.counters.enabled and not self.window.learn_newest:
            raise ValueError(
                "counters.enabled: counters advance period by period. Set window.learn_newest too"
            )
        layout = self.counter_layout
        if layout and (count := len({*map(layout.ids_of, layout.counters)})) > MAX_COUNTERS:
            raise ValueError(
                f"counters.columns: at most {MAX_COUNTERS} counters, with the pairs; received {count}"
            )

    def _check_live_counts(self) -> None:
        settings, names = self.counters, [column.name for column in self.data.all_columns]
        usable = [column.name for column in self.data.of_kind("categorical", "ignore")]
        for key, name in (("user", settings.user), ("item", settings.item)):
            require_among(f"counters.{key}", [name] if name else [], usable, "a categorical column")
        if settings.enabled and settings.live and not self.data.time:
            raise ValueError("counters.live: live counts need a column of kind time. Add one, or set false")
        if taken := [column.name for column in self.added_history if column.name in names]:
            raise ValueError(
                f"counters.history: the history would be named {taken[0]!r}, as a column is. "
                f"Make that column a sequence of {settings.item}, or set counters.history to 0"
            )

    def _check_encodings(self) -> None:
        for column in self.encoded.inputs:
            key = f"features.columns.{column.name}"
            try:
                encoding = self.features.for_column(column)
            except ValidationError as error:
                first = error.errors()[0]
                where = ".".join([key, *map(str, first["loc"])])
                raise ValueError(f"{where}: {first['msg']} for a {column.kind} column") from None
            if isinstance(encoding, TokenEncoding) and encoding.encoding == "identity" and not encoding.size:
                raise ValueError(f"{key}.size: the identity encoding needs the number of ids")
