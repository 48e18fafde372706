"""Fills TFX's Examples artifacts with a run's rows."""

import json

from tfx.types import Artifact

from clickrank import storage
from clickrank.config.data import DataConfig
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.periods.rows import Rows
from clickrank.mapping import Map
from clickrank.runs.dataset import Dataset
from clickrank.storage.parquet import write_table
from components.step import BY_STOCK, Step
from transforms.graph.tfx_layout import write_as_lists


def by_split(dataset: Dataset) -> dict[str, list[Rows]]:
    """The rows of `train` and `eval`, as TFX names them. A split without rows is left out."""
    splits = {"train": dataset.rows("train"), "eval": dataset.rows("eval", "reserve")}
    return {name: own for name, own in splits.items() if own}


def plan_files(dataset: Dataset, examples: Artifact, suffix: str) -> list[tuple[Piece, str]]:
    """Names the artifact's splits, and gives each piece of the rows with its file there."""
    splits = by_split(dataset)
    examples.split_names = json.dumps(list(splits))
    return [
        (piece, storage.join(examples.uri, f"Split-{name}", f"part-{at:06d}{suffix}"))
        for name, own in splits.items()
        for at, piece in enumerate(piece for rows in own for piece in rows.pieces)
    ]


def mark_as_parquet(examples: Artifact) -> None:
    examples.set_string_custom_property("file_format", "FILE_FORMAT_PARQUET")
    examples.set_string_custom_property("payload_format", "FORMAT_PARQUET")


def fill_examples(step: Step, key: str, dataset: Dataset, map: Map) -> None:
    """Whole parts are linked. Only those that a holdout cuts through are written."""
    files = plan_files(dataset, step.outputs[key], ".parquet")
    mark_as_parquet(step.outputs[key])
    if key + BY_STOCK in step.is_read:
        map(_write_for_stock, files, step.config.data)
    elif step.is_filled(key):
        storage.copy_files({piece.uri: uri for piece, uri in files if not piece.filter}, link=True)
        map(_write, [(piece, uri) for piece, uri in files if piece.filter])


def _write(item: tuple[Piece, str]) -> None:
    write_table(item[0].read(), item[1], compression="none")


def _write_for_stock(item: tuple[Piece, str], data: DataConfig) -> None:
    write_as_lists(item[0].read(), item[1], data)
