"""Where a release keeps what it knows of its training rows: a profile in its export, and its vocabularies."""

import contextlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.judging.skew.profile import TrainingFigures, TrainingProfile, profile_rows
from clickrank.releases.archive import Archive
from clickrank.schema.feature_spec import load_spec
from clickrank.schema.signature import INPUTS_FILE, ModelInputs
from clickrank.storage.documents import DamagedError
from clickrank.storage.parquet import read_table

PROFILE_FILE = "assets.extra/profile.json"


def store_profile(
    archive: Archive, held_out: pa.Table, scores: np.ndarray, earlier: Iterable[pa.Table] = ()
) -> None:
    """Adds the profile to the export in a filled archive. `profile_rows` describes the arguments."""
    names = [column.name for column in ModelInputs.load(storage.join(archive.model, INPUTS_FILE)).columns]
    profile = profile_rows(held_out, scores, names, _vocabularies(archive), earlier)
    profile.log_columns = archive.config().data.all_columns
    profile.save(storage.join(archive.model, PROFILE_FILE))


def load_figures(model_dir: str, archive: Archive | None = None) -> TrainingFigures:
    """Whatever can be read of an export's figures. It scores without them, so a lost part is no error."""
    profile, vocabularies = None, {}
    with contextlib.suppress(FileNotFoundError, DamagedError):
        profile = TrainingProfile.load(storage.join(model_dir, PROFILE_FILE))
    with contextlib.suppress(FileNotFoundError, DamagedError, pa.ArrowInvalid):
        vocabularies = _vocabularies(archive) if archive else {}
    return TrainingFigures(profile, vocabularies)


def _vocabularies(archive: Archive) -> dict[str, pa.Array]:
    folder = archive.features
    files = {
        table.name: storage.join(folder, f"vocabulary-{index}.parquet")
        for index, table in enumerate(load_spec(folder).tables)
        if table.kind == "vocabulary"
    }
    return {name: read_table(uri, ["token"])["token"].combine_chunks() for name, uri in files.items()}
