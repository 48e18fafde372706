"""Loads an exported model for serving."""

import functools

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf import saved_model_pb2

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.live.shipped import load_shipped
from clickrank.releases.archive import Archive
from clickrank.releases.figures import load_figures
from clickrank_app.server.model import Model, signatures
from clickrank_app.server.packed_scorer import PackedScorer
from clickrank_app.server.packing import EXAMPLES, Packer
from clickrank_app.server.refusals import BadRequest
from transforms.scorer import Scorer


def load_export(model_dir: str, version: int, archive: Archive | None = None) -> Model:
    """The export in `model_dir`, warmed up. Its `archive` has the vocabularies, for the skew metrics."""
    try:
        model = _load(model_dir, version, archive)
        model.warm_up()
    except ClickrankError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ClickrankError(f"{model_dir} cannot be served: {type(error).__name__}: {reason}") from error
    return model


def _load(model_dir: str, version: int, archive: Archive | None) -> Model:
    scorer = Scorer(model_dir)
    inputs = scorer.live_inputs
    saved = saved_model_pb2.SavedModel.FromString(
        storage.read_bytes(storage.join(model_dir, "saved_model.pb"))
    )
    definitions = {
        name: json_format.MessageToDict(
            definition, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )
        for name, definition in saved.meta_graphs[0].signature_def.items()
    }

    def score_examples(examples: list[bytes]) -> np.ndarray:
        try:
            found = scorer.predict_examples(examples)
            return found[0] if len(found) == 1 else found.T
        except UnicodeDecodeError:  # TensorFlow quotes the bytes in its error, and then cannot decode it.
            raise BadRequest(f"Column {EXAMPLES!r} holds bytes that are no tf.Example.") from None
        except tf.errors.InvalidArgumentError as error:
            raise BadRequest(
                f"Column {EXAMPLES!r} holds a tf.Example that does not fit: {_cause(error)}"
            ) from None

    columns = dict(zip(inputs.keys().values(), inputs.columns, strict=True))
    figures = load_figures(model_dir, archive)
    packer = Packer(inputs.columns, figures.padded_tokens(), inputs.live.width if inputs.live else 0)
    score = PackedScorer(scorer, packer.layout)
    return Model(
        version,
        columns,
        signatures(packer, score, score_examples),
        definitions,
        figures,
        tuple(scorer.outputs.names),
        scorer.outputs.labels,
        inputs.live,
        functools.partial(load_shipped, model_dir),
    )


def _cause(error: tf.errors.OpError) -> str:
    """What TensorFlow says, without the trace before it and the node's name after it."""
    return ascii(error.message.partition("\n\t [[")[0].strip().rpartition("\n")[2][:300])
