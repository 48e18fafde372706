"""The `counters` section: trailing impressions and clicks of ids, as features."""

from pydantic import Field, field_validator

from clickrank.config.duration import Duration, seconds_in
from clickrank.schema.section import Section

MAX_COUNTERS = 64


class CountersConfig(Section):
    """Trailing impressions, click rates and age of each id. They need `window.learn_newest`."""

    enabled: bool = False
    """Count, and give the counts to the model. They travel inside the export."""
    columns: tuple[str, ...] | None = None
    """The categorical columns to count. The default is all of them."""
    pairs: tuple[tuple[str, str], ...] = ()
    """Pairs of categorical columns to count together, such as `[user, topic]`."""
    label_columns: int = Field(3, ge=0, le=16)
    """Up to four further labels of 0 and 1 are counted too, for this many of the first counted columns."""
    half_lives: tuple[Duration, ...] = Field(("3h", "1d", "14d"), max_length=8)
    """Each count is kept once for each of these, and halves in that time."""
    smoothing: float = Field(3, gt=0)
    """A click rate is drawn towards the log's as if by this many clicks."""
    max_keys: int = Field(1_000_000, ge=1, le=1 << 28)
    """Most ids that one counter holds. Those with the fewest recent impressions are forgotten."""
    mark_new: bool = True
    """Score an id that no earlier period had as new, and not through the row of rare ids."""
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
