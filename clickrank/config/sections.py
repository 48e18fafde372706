"""The sections of a config, before the rules that span them have been checked."""

from typing import Any

from pydantic import Field, model_validator

from clickrank.config.beam import BeamConfig
from clickrank.config.code import CodeConfig
from clickrank.config.counters import CountersConfig
from clickrank.config.data import DataConfig
from clickrank.config.duration import seconds_in
from clickrank.config.dynamic import DynamicConfig
from clickrank.config.features import FeaturesConfig
from clickrank.config.kubeflow import KubeflowConfig
from clickrank.config.labels import LabelsConfig, delay_hours
from clickrank.config.model import ModelConfig
from clickrank.config.origins import Origins
from clickrank.config.retraining import ChecksConfig, GateConfig, ReleaseConfig, WarmStartConfig, WindowConfig
from clickrank.config.serving import ServingConfig
from clickrank.config.training import TrainingConfig
from clickrank.config.tuning import TuningConfig
from clickrank.config.vertex import VertexConfig
from clickrank.schema.columns import Column
from clickrank.schema.counters import CounterLayout
from clickrank.schema.live import DAY, HistoryLayout, LiveLayout
from clickrank.schema.section import Section
from clickrank.schema.signature import ModelInputs, ModelOutputs
from clickrank.schema.task import Task
from clickrank.storage.upgrades import upgraded

FORMAT = 3
DEFAULT_PRESET = "dcn_v2"
DEFAULT_WORKDIR = "clickrank-work"
_MOST_HISTORY_DAYS = 6


class Sections(Section):
    """Everything that a run needs to know."""

    format_version: int = Field(FORMAT, ge=1)
    """The version of this file's format."""
    name: str = Field("clickrank", pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,62}$")
    """The name under which the model is served."""
    preset: str = DEFAULT_PRESET
    """The built-in settings that this file starts from."""
    workdir: str = Field(DEFAULT_WORKDIR, min_length=1)
    """The folder, local or in a bucket, for releases, reports and cached data."""
    once: bool = False
    """The work folder does not remember this config. `run --once` sets it."""
    data: DataConfig = DataConfig()
    window: WindowConfig = WindowConfig()
    checks: ChecksConfig = ChecksConfig()
    features: FeaturesConfig = FeaturesConfig()
    counters: CountersConfig = CountersConfig()
    model: ModelConfig = ModelConfig()
    labels: LabelsConfig = LabelsConfig()
    dynamic: DynamicConfig = DynamicConfig()
    training: TrainingConfig = TrainingConfig()
    tuning: TuningConfig = TuningConfig()
    warm_start: WarmStartConfig = WarmStartConfig()
    gate: GateConfig = GateConfig()
    release: ReleaseConfig = ReleaseConfig()
    serving: ServingConfig = ServingConfig()
    code: CodeConfig = CodeConfig()
    beam: BeamConfig = BeamConfig()
    vertex: VertexConfig | None = None
    kubeflow: KubeflowConfig | None = None
    origins: Origins = Field(Origins(), repr=False)

    @model_validator(mode="before")
    @classmethod
    def _in_todays_format(cls, settings: Any) -> Any:
        return upgraded("Config", settings, FORMAT)

    @property
    def task(self) -> Task:
        return Task.of(self.data.columns)

    @property
    def slow_labels(self) -> dict[str, float]:
        """By name: the delay, in hours, of each label that arrives later than the first."""
        delays = {label.name: delay_hours(label) for label in self.data.labels[1:]}
        return {
            name: hours for name, hours in delays.items() if hours > self.window.label_delay_seconds / 3600
        }

    @property
    def group_by(self) -> str | None:
        """The column whose values are the groups of grouped AUC and NDCG, if there is one."""
        return self.gate.group_by or (self.data.group.name if self.data.group else None)

    @property
    def exports_periods(self) -> bool:
        """Whether a run first has a stock ExampleGen fill `data.path`."""
        return bool(self.data.query or self.code.example_gen)

    @property
    def encoded(self) -> DataConfig:
        """`data` as the encoders see it: with the columns that `code.preprocessing` and live counts add."""
        derived = (*(column.column for column in self.code.derived), *self.added_history)
        return self.data.model_copy(update={"columns": self.data.columns + derived}) if derived else self.data

    @property
    def graph_inputs(self) -> ModelInputs:
        """What the transform graph reads: the feature columns, the time, the history and the counters."""
        columns = self.data.inputs + self.data.of_kind("time") + self.added_history
        return ModelInputs(columns=columns, counters=self.counter_layout, live=self.live_layout)

    @property
    def inputs(self) -> ModelInputs:
        """What a request holds: the same, but exported side tables and an added history are optional."""
        graph, optional = self.graph_inputs, self._exported_columns + self.added_history
        names = {column.name for column in optional}
        columns = [column for column in graph.columns if column.name not in names]
        return graph.model_copy(update={"columns": columns, "optional": optional})

    @property
    def _exported_columns(self) -> list[Column]:
        return [c for table in self.data.side_tables.values() if table.in_export for c in table.columns]

    @property
    def added_history(self) -> list[Column]:
        """The history's column, if live counts fill one that the log lacks."""
        history = layout.history if (layout := self.live_layout) else None
        return [history.column] if history and history.column not in self.data.columns else []

    @property
    def live_layout(self) -> LiveLayout | None:
        """None without live counts. They cover the counters whose ids are in a request."""
        settings = self.counters
        if not (settings.live and self.data.time and (layout := self.counter_layout)):
            return None
        sent = {column.name for column in self.data.of_kind("categorical")}
        sent -= {column.name for column in self._exported_columns}
        user, item, history = settings.user or "", settings.item or "", None
        counters = [counter for counter in (*layout.counters, (user, item)) if sent.issuperset(counter)]
        if (user, item) in counters and settings.history:
            added = Column(name=f"{item}_history", kind="sequence", of=item, max_length=settings.history)
            column = next((c for c in self.data.columns if (c.kind, c.of) == ("sequence", item)), added)
            # Training has the clicks of the window, whose newest day may have only just begun.
            days = min(max(self.window.train_days - 1, 1), _MOST_HISTORY_DAYS)
            history = HistoryLayout(column=column, user=user, item=item, minutes=days * DAY)
        return LiveLayout(
            counters=((), *dict.fromkeys(counters)), lag=seconds_in(settings.lag), history=history
        )

    @property
    def outputs(self) -> ModelOutputs:
        """What the exported model gives."""
        return ModelOutputs(labels=self.data.labels, formula=self.labels.formula)

    @property
    def counter_layout(self) -> CounterLayout | None:
        """None without counters."""
        settings, categorical = self.counters, [column.name for column in self.data.of_kind("categorical")]
        singles = [(name,) for name in (categorical if settings.columns is None else settings.columns)]
        labels = tuple(
            label.name
            for label in self.data.labels[1:]
            if not label.numeric and label.name not in self.slow_labels
        )[:4]
        of_labels = [(*ids, label) for label in labels for ids in singles[: settings.label_columns]]
        counters = tuple(dict.fromkeys([*singles, *settings.pairs, *of_labels]))
        if not (settings.enabled and counters):
            return None
        half_lives = tuple(sorted(seconds_in(text) / 3600 for text in settings.half_lives))
        return CounterLayout(
            counters=counters, half_lives=half_lives, smoothing=settings.smoothing, labels=labels
        )
