"""Spells numbered tokens as text: distinct numbers give distinct tokens."""

import string

import numpy as np
import pyarrow as pa

from clickrank_app.profile.document import Alphabet

_ALPHABETS = {
    "digits": string.digits,
    "hex": string.digits + "abcdef",
    "text": string.ascii_lowercase,
    "widest": string.digits + string.ascii_letters,
}
_ENOUGH = 1 << 56
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def capacity(shortest: int, longest: int, base: int = len(_ALPHABETS["widest"])) -> int:
    """How many tokens of these lengths there are, counted up to a number that no log reaches."""
    lengths = range(shortest, min(longest, shortest + 20) + 1)
    return min(sum(base ** min(length, 20) for length in lengths), _ENOUGH)


class Spelling:
    """Tokens take the lengths in turn, as long as each length has spellings left."""

    def __init__(self, alphabet: Alphabet, shortest: int, longest: int, needed: int, salt: int) -> None:
        letters = _ALPHABETS[alphabet]
        if capacity(shortest, longest, len(letters)) < needed:
            letters = _ALPHABETS["widest"]
        self._letters = np.frombuffer(letters.encode(), np.uint8)
        self._shortest, self._longest, self._salt = shortest, longest, salt
        self.capacity = capacity(shortest, longest, len(letters))
        # In stage s the s shortest lengths are used up, and each of the others has `used[s]` tokens.
        starts, used = [0], [0]
        for length in range(shortest, longest):
            size = len(letters) ** min(length, 20)
            start = starts[-1] + (size - used[-1]) * (longest - length + 1)
            if start >= _ENOUGH:
                break
            starts.append(start)
            used.append(size)
        self._starts, self._used = np.array(starts), np.array(used)

    def __call__(self, numbers: np.ndarray) -> pa.Array:
        if self._shortest == self._longest:
            lengths = np.full(len(numbers), self._longest)
            text = self._characters(numbers).ravel()
        else:
            stage = np.searchsorted(self._starts, numbers, side="right") - 1
            choices = self._longest - self._shortest + 1 - stage
            turn, place = np.divmod(numbers - self._starts[stage], choices)
            # The first token is of the longest length and the second of the shortest, so both appear.
            lengths = self._shortest + stage + (place - 1) % choices
            characters = self._characters(self._used[stage] + turn)
            text = characters[np.arange(self._longest) < lengths[:, None]]
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        return pa.StringArray.from_buffers(len(numbers), pa.py_buffer(offsets), pa.py_buffer(text))

    def _characters(self, numbers: np.ndarray) -> np.ndarray:
        """Each digit is shifted by a hash of those before it, which looks random and can be undone."""
        base = np.uint64(len(self._letters))
        rest = numbers.astype(np.uint64)
        state = np.full(len(numbers), self._salt, np.uint64)
        characters = np.empty((len(numbers), self._longest), np.uint8)
        for place in range(self._longest):
            shifted = rest + (state >> np.uint64(40))
            digit = shifted - shifted // base * base
            characters[:, place] = self._letters[digit.view(np.int64)]
            rest //= base
            state = ((state ^ (state >> np.uint64(29))) + digit) * _MULTIPLIER
        return characters
