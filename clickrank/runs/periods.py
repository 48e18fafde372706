"""A period of the window, once it has been parsed."""

from pydantic import BaseModel

from clickrank.logs.periods.names import start_of
from clickrank.logs.periods.parsed_log import ParsedLog


class Period(BaseModel, frozen=True):
    """One period, or a log without periods."""

    day: str | None
    """The period's name."""
    log: ParsedLog
    source: str
    """A digest of what it was read from. It does not change with the config's columns."""
    fingerprint: str
    """Names its rows in the ledger: the `source` that these very rows were first read from."""
    files: list[ParsedLog]
    """The parsed files with its rows and bad rows. That is `log`, unless a time column cuts them."""
    parsed: bool = False
    """Whether this run parsed it."""
    partial: bool = False
    """Whether the files begin or end within it."""
    lacks: tuple[str, ...] = ()
    """Input columns that joined the log after its files were written, and count as missing in it."""
    immature: tuple[str, ...] = ()
    """The slow labels that have not had their `delay` yet, and are blank in `log`."""
    future_rows: int = 0
    """Rows of its files that were left out, since they are dated in the future."""

    @property
    def start(self) -> int:
        return start_of(self.day)
