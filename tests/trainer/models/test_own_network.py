import pytest

from clickrank.config import load_config
from clickrank.errors import ConfigError
from trainer.models.own_network import OwnNetwork


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("layers.Dense(2)(x)", r"one logit for each row.*shape \[3, 2\]"),
        ("tf.squeeze(layers.Dense(1)(x))", r"for 1 row\(s\) it gave float32 of shape \[\]"),
        ("layers.Dense(1, 'sigmoid')(x)", "Take the activation off"),
        ("{'buy': layers.Dense(1)(x)}", "logits of each label: click"),
        ("embeddings['user']", r"net.py:5: KeyError: 'user'"),
    ],
)
def test_a_wrong_network_is_refused_before_training(tmp_path, result, words):
    text = "import tensorflow as tf\nfrom tf_keras import layers\ndef f(embeddings, dense):\n"
    (tmp_path / "net.py").write_text(f"{text}    x = embeddings['item']\n    return {result}\n")
    function = load_config(sets=[f"code.model={tmp_path}/net.py:f"]).code.function("model")
    with pytest.raises(ConfigError, match=words):
        OwnNetwork(function, lambda: {"item": 4}, ["price"], ["click"])
