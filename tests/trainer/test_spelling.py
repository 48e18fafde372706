import pyarrow as pa
import pytest
import tensorflow as tf

from clickrank.logs.reader.tokens import canonical_tokens
from trainer.spelling import respelt


@pytest.mark.parametrize(
    "token",
    [
        "True",
        "FALSE",
        "260.0",
        "-0.0",
        "1.50",
        "NaN",
        "2026-03-01T00:00:00Z",
        "2026-03-01T12:00:00.000",
        "007",
    ],
)
def test_the_export_spells_a_token_as_the_reader_does(token):
    (read,) = canonical_tokens(pa.array([token])).fill_null("").cast(pa.binary()).to_pylist()
    found = respelt({"one": tf.constant([b"\xff", b"a\nb"]), "list": tf.constant([["x", token]])})
    assert found["one"].numpy().tolist() == [b"\xff", b"a\nb"]
    assert found["list"].numpy().tolist() == [[b"x", read]]
