"""The transform graph with one very large vocabulary: time to write and load it, its size, and memory."""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from clickrank.config import Config
from transforms.encoders.dense import DenseScaling
from transforms.encoders.lookup import write_lookup_file
from transforms.graph import transform_graph
from transforms.graph.preprocessing import Preprocessing
from transforms.keys import salt, vocabulary_keys
from transforms.tensors import string_tensor

COLUMNS = [{"name": "label", "kind": "label"}, {"name": "user", "kind": "categorical"}]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.vocabulary", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="400,000 tokens, not 40 million")
    size = 400_000 if parser.parse_args().quick else 40_000_000
    config, scaling = Config.model_validate({"data": {"columns": COLUMNS}}), DenseScaling(slots=[])
    tokens = pa.array(np.arange(size)).cast(pa.string())
    pieces = (string_tensor(tokens[at : at + 100_000]) for at in range(0, size, 100_000))
    keys = np.concatenate([vocabulary_keys(piece, salt("user"), None).numpy() for piece in pieces])
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        write_lookup_file([pa.table({"key": keys})], f"{folder}/keys")
        preprocessing = Preprocessing(config, {"user": size}, f"{folder}/keys", scaling)
        transform_graph.write_graph(preprocessing, f"{folder}/graph")
        written = time.perf_counter()
        ids = transform_graph.apply_graph(f"{folder}/graph", pa.record_batch({"user": tokens[-1:]}), config)[
            "ids"
        ]
        result = {
            "tokens": size,
            "last_token_found": bool(ids[0, 0] == preprocessing.spec.tables[0].rows - 1),
            "write_seconds": written - started,
            "load_seconds": time.perf_counter() - written,
            "graph_bytes": Path(folder, "graph/transform_fn/saved_model.pb").stat().st_size,
            "asset_bytes": Path(folder, "keys").stat().st_size,
            "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
