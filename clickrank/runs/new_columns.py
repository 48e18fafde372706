"""Finds the files that were written before a column joined the log. They are read with it missing."""

from collections.abc import Sequence

from clickrank.config import Config
from clickrank.errors import DataError
from clickrank.logs.periods.fingerprint import LogFile
from clickrank.logs.reader import plan_log


def lacking_columns(groups: Sequence[list[LogFile]], config: Config) -> list[tuple[str, ...]]:
    """For each group of files, oldest first: the inputs and further labels that it may lack, and does.

    It may lack one that no earlier group has, and a later one does. So a column that the log has lost, or
    never had, stays an error. Only the groups before all columns have appeared are opened.
    """
    inputs = may_join(config)
    awaited, found = set(inputs), list[set[str]]()
    for at, files in enumerate(groups):
        # The newest group may be the one in the middle of which the column came.
        by_file = _lacked(files, config) if awaited and (at < len(groups) - 1 or any(found)) else []
        lacked = set().union(*by_file)
        found.append(lacked if lacked <= awaited and len(lacked) < len(inputs) else set())
        if len(lacked) < len(inputs):
            awaited.intersection_update(*by_file)
    return [() if lacked & awaited else tuple(n for n in inputs if n in lacked) for lacked in found]


def may_join(config: Config) -> list[str]:
    """The columns that older files need not have."""
    return [column.name for column in (*config.data.logged_inputs, *config.task.further)]


def _lacked(files: list[LogFile], config: Config) -> list[set[str]]:
    """The inputs that each file lacks. Empty for files with no rows or another fault, which parsing tells."""
    inputs = set(may_join(config))
    try:
        chunks = plan_log([file.uri for file in files], config.data, may_lack=inputs)
    except DataError:
        return []
    layouts = {chunk.uri: chunk.layout for chunk in chunks}.values()
    return [{name for name, value in layout.partitions if value is None} & inputs for layout in layouts]
