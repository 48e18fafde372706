"""The `counters` section: trailing impressions and clicks of ids, as features."""

from pydantic import Field, field_validator

from clickrank.config.duration import Duration, seconds_in
from clickrank.schema.section import Section

MAX_COUNTERS = 64


class CountersConfig(Section):
    """Trailing impressions, click rates and age of each id. They need `window.learn_newest`."""

    enabled: bool = False
    """Give the model each id's past impressions and click rate. The export contains them."""
    columns: tuple[str, ...] | None = None
    """The categorical columns to count. The default is all of them."""
    pairs: tuple[tuple[str, str], ...] = ()
    """Pairs of categorical columns to count together, such as `[user, topic]`."""
    label_columns: int = Field(3, ge=0, le=16)
    """Up to four binary auxiliary labels are counted too, for this many of the leading `columns`."""
    half_lives: tuple[Duration, ...] = Field(("3h", "1d", "14d"), max_length=8)
    """The counts decay exponentially. The model gets one set for each half-life."""
    smoothing: float = Field(3, gt=0)
    """The strength, in clicks, of the prior that pulls an id's click rate towards the log's."""
    max_keys: int = Field(1_000_000, ge=1, le=1 << 28)
    """Most ids that one counter holds. Those with the fewest recent impressions are forgotten."""
    mark_new: bool = True
    """Score an id that no earlier period had as new, and not with the embedding of rare ids."""
    live: bool = False
    """Also count by the minute, from the server's traffic and feedback. It needs a `time` column."""
    lag: Duration = "10s"
    """Live counts hold the whole minutes that ended this long ago, so that their clicks have arrived."""
    user: str | None = None
    """The user's column. With `item`, live counts include that pair, and the user has a history."""
    item: str | None = None
    """The item's column."""
    history: int = Field(10, ge=0, le=256)
    """How many of the user's last clicked items the model sees. A `sequence` of `item` has its own length."""

    @field_validator("half_lives")
    @classmethod
    def _are_positive(cls, half_lives: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(seconds_in, half_lives)):
            raise ValueError("must all be longer than zero")
        return half_lives
