"""One entry of the release ledger."""

from datetime import datetime

from pydantic import BaseModel

from clickrank.storage.documents import Document


class TrainedOn(BaseModel):
    """Rows that a model, or one of the models it continues, has trained on."""

    day: str | None
    """None for a log without days."""
    fingerprint: str
    """As the period had it then."""
    head: str = ""
    """A digest of all of its rows but the last, which may be cut short in a file that is still growing."""
    rows: int
    """How many rows; in a log without periods, the leading ones."""
    held_out: float = 0
    """The share of the period that is still in reserve: it has reached neither weights nor counters."""
    waits_for: tuple[str, ...] = ()
    """The slow labels that had not arrived when the rows were learnt. They train when the period matures."""


class Release(Document):
    FORMAT = 2
    format_version: int = 2

    version: int
    created: datetime
    run_id: str
    """The run that trained the model."""
    archive: str
    """Its folder below the work folder's `releases`."""
    fingerprint: str = ""
    """Of the data, config and code that made it."""
    previous: int | None = None
    """The version that was live before."""
    restores: int | None = None
    """For a rollback: the version that first released this model."""
    reason: str | None = None
    """Given for a gate override or a rollback."""
    metrics: dict[str, float | None] = {}
    rows: dict[str, int] = {}
    train_days: list[str] = []
    eval_day: str | None = None
    trained_on: list[TrainedOn] = []
    """With `window.learn_newest`, only the periods of the window."""
    learnt_since: str | None = None
    """The first period of the first model that this one continues."""
    period_hours: int = 24
    hash_version: int = 1
    """Of the hash that chose its holdouts."""
    settings: str = ""
    """A digest of the settings that shape the model."""
    columns: list[str] = []
    """The name of every column that the log has had so far. The server accepts them all."""
    decided_by: str | None = None
    """A column that all but decides its scores, if the gate was made to allow that."""
    leans_on: list[str] = []
    """If its AUC is high enough to hide a leak: the columns that each give it over half of its lift."""

    @property
    def origin(self) -> int:
        return self.restores or self.version

    @property
    def last_training_day(self) -> str | None:
        return self.train_days[-1] if self.train_days else None
