"""Loads the frameworks and uses ML Metadata. A wrong binary can crash this, so it is its own process."""

import importlib
import json
import tempfile

FRAMEWORKS = (
    "tensorflow",
    "tensorflow_recommenders",
    "tensorflow_transform",
    "tfx.orchestration.beam.beam_dag_runner",
    # After TFX, which stands in for a module that TFDV 1.16 imports and tfx-bsl 1.21 lacks.
    "tensorflow_data_validation",
)


def probe() -> dict[str, str]:
    """The package that `tf.keras` comes from, and the name read back from a new metadata store."""
    tensorflow, *_ = [importlib.import_module(name) for name in FRAMEWORKS]
    from ml_metadata import MetadataStore
    from ml_metadata.proto import ArtifactType, ConnectionConfig

    with tempfile.TemporaryDirectory() as folder:
        connection = ConnectionConfig()
        connection.sqlite.filename_uri = f"{folder}/metadata.sqlite"
        store = MetadataStore(connection)
        [stored] = store.get_artifact_types_by_id([store.put_artifact_type(ArtifactType(name="Probe"))])
    return {"keras": tensorflow.keras.Model.__module__.split(".")[0], "stored": stored.name}


if __name__ == "__main__":
    print(json.dumps(probe()))
