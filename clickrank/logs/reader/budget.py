"""The limit on bad rows."""

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.parsed import BadRow, Parsed


def first_bad_row(parsed: Parsed) -> BadRow | None:
    if not parsed.bad.num_rows:
        return None
    return BadRow(file=parsed.uri, line=parsed.bad["line"][0].as_py(), reason=parsed.bad["reason"][0].as_py())


def check_budget(data: DataConfig, good: int, bad: int, first: BadRow | None) -> None:
    """Raises if more rows are bad than the config allows, or if all are."""
    if not bad or (good and bad / (good + bad) <= data.max_bad_fraction):
        return
    where = f"{first.file}:{first.line}: {first.reason}. " if first else ""
    remedy = "Mend the rows, or raise data.max_bad_fraction." if good else "Mend the rows, or the config."
    raise DataError(
        f"{where}{bad:,} of {good + bad:,} rows are bad and the limit is "
        f"{data.max_bad_fraction * 100:g}%.\n{remedy}"
    )
