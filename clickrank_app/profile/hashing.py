"""64-bit hashes of whole arrays. Arrow has no kernel for this, and FarmHash takes one string a call."""

import numpy as np
import pyarrow as pa

from clickrank.logs.periods.sketch import mix

_ODD = np.uint64(0x9E3779B97F4A7C15)
_KEEP_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def hash_numbers(values: np.ndarray) -> np.ndarray:
    return mix((values.astype(np.float64) + 0.0).view(np.uint64) + _ODD)  # Adding 0.0 turns -0.0 into 0.0.


def hash_tokens(tokens: pa.StringArray) -> np.ndarray:
    """`tokens` holds no null."""
    offsets, text = token_bytes(tokens)
    starts, sizes = offsets[:-1], np.diff(offsets)
    if np.all(sizes == 8):  # Criteo's tokens: the same hashes, with nothing to gather or mask.
        return mix(text.view("<u8")) + np.uint64(8 * int(_ODD) % 2**64)
    padded = np.concatenate([text, np.zeros(8, np.uint8)])
    words_at = np.ndarray(len(text) + 1, "<u8", padded, strides=(1,))
    hashes = mix(words_at[starts] & _KEEP_BYTES[np.minimum(sizes, 8)])
    if len(long := np.flatnonzero(sizes > 8)):
        counts = (sizes[long] - 1) // 8
        firsts = np.cumsum(counts) - counts
        into = 8 * (np.arange(counts.sum()) - np.repeat(firsts, counts) + 1)
        words = words_at[np.repeat(starts[long], counts) + into]
        words &= _KEEP_BYTES[np.minimum(np.repeat(sizes[long], counts) - into, 8)]
        hashes[long] = mix(hashes[long] + np.add.reduceat(mix(mix(words) + into.view(np.uint64)), firsts))
    return hashes + sizes.view(np.uint64) * _ODD


def token_bytes(tokens: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The tokens' offsets, from 0, and their bytes end to end."""
    _, offsets, text = tokens.buffers()
    ends = np.frombuffer(offsets, np.int32, len(tokens) + 1, 4 * tokens.offset).astype(np.int64)
    return ends - ends[0], np.frombuffer(text or b"", np.uint8)[ends[0] : ends[-1]]
