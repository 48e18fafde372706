"""Lists of tokens or numbers: stored as lists, joined by a separator, or as a program prints them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.data import DataConfig
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.numbers import NUMBER, as_numbers
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.strings import as_text, bytes_of, without
from clickrank.logs.reader.tokens import as_tokens
from clickrank.schema.columns import MAX_LIST_LENGTH, Column

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NO_ITEM = "None|null|NULL|nan|NaN|<NA>"
_ATOM = rf"(?:{_QUOTED}|{NUMBER}(?::{NUMBER})?|True|False|{_NO_ITEM}|\.\.\.)"
PRINTED = (
    rf"(?s:(?:\w+\()?[\[{{]((?:{_QUOTED}|[^\[\]{{}}])*)[\]}}](?:,\s*dtype=[^)]*)?\)?"
    rf"|(?:c|set)?\(((?:{_ATOM}|[\s,])*)\)"
    r"|(?:WrappedArray|ArraySeq|List)\((.*)\))"
)
"""A list as JSON, Python, NumPy, Postgres, R or Spark prints it. One of the three groups holds its items."""

_ESCAPE = re.compile(r"\\(?:(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})|(.))", re.S)
_CONTROL = r"[\x01-\x08\x0e-\x1f]"
_PLAIN_NUMBERS = DataConfig()


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def decoded(values: pa.Array) -> pa.Array:
    """A dictionary array's values; any other array as it is."""
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _unescaped(item: str) -> str:
    """JSON, Python and Postgres each have escapes of their own, and no two give one escape two meanings."""
    letters = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
    text = _ESCAPE.sub(lambda it: chr(int(it[1][1:], 16)) if it[1] else letters.get(it[2], it[2]), item)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unquoted(items: pa.Array) -> pa.Array:
    quoted = r"""(?s)^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')(\s*:.*)?$"""
    bare = pc.replace_substring_regex(items, quoted, r"\1\2\3")
    # A backslash escapes only inside quotes, whatever the other rows hold.
    escaped = pc.and_(pc.match_substring(bare, "\\"), pc.not_equal(bare, items)).fill_null(False)
    plain = [_unescaped(item) for item in bare.filter(escaped).to_pylist()]
    return pc.replace_with_mask(bare, escaped, pa.array(plain, pa.string()))


def _split_printed(text: pa.Array, separator: str) -> pa.ListArray:
    """Commas part the items, or else spaces, if all are numbers or in quotes. NUL marks each item's end."""
    inner = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, f"^{PRINTED}$", r"\1\2\3"))
    inner = pc.replace_substring_regex(without(inner, pc.equal(inner, "")), r"\bnp\.\w+\(([^)]*)\)", r"\1")
    spaced = matches(inner, rf"(?s)(?:{_ATOM}\s+)+{_ATOM}")
    mark = rf"(?:,|\Q{separator}\E)\s*" if "\\" not in separator else r",\s*"
    quotes = np.isin(bytes_of(inner), list(b"'\"")).any()
    for chosen, between in ((spaced, r"\s+"), (~spaced, mark)):
        pattern, rewrite = (between, "\0")
        if quotes:
            pattern, rewrite = rf"(?s)((?:{_QUOTED})?.*?)(?:{between}|$)", "\\1\0"
        marked = pc.replace_substring_regex(inner.filter(chosen), pattern, rewrite)
        inner = pc.replace_with_mask(inner, chosen, pc.utf8_rtrim(marked, "\0"))
    lists = pc.split_pattern(inner, "\0")
    items = pc.utf8_trim_whitespace(lists.values)
    items = without(items, matches(items, _NO_ITEM))
    return pa.ListArray.from_arrays(lists.offsets, _unquoted(items) if quotes else items)


def _split_text(text: pa.Array, column: Column, faults: Faults) -> pa.ListArray:
    codes = bytes_of(text)
    if column.is_list and not column.is_canonical:
        if (codes == ord("[")).any():
            warning = "brackets are read as part of the items, unless the column has canonical: true"
            faults.warn(matches(text, PRINTED), f"{column.name}: {warning}")
        return pc.split_pattern(text, column.separator)
    if column.separator == "," and not column.weight_separator and codes.view(np.uint8).min() < ord(" "):
        text = pc.replace_substring_regex(text, _CONTROL, ",")
    if not any((codes == bracket).any() for bracket in b"[{("):
        return pc.split_pattern(text, column.separator)
    printed = matches(text, PRINTED)
    nested = matches(text, r"""(?s)\[\s*(?:[\[{]|\(['"\d][^)]*,).*\]|[\[{][^\]}]*[, ][^\]}]*""")
    faults.add(nested, f"{column.name} is '", text, "', a list that is nested or cut off")
    shortened = printed & matches(text, r"(?s).*[\s,]\.\.\.[\s,].*") & ~matches(text, r'(?s).*".*')
    faults.add(
        shortened, f"{column.name} is a list that NumPy shortened with '...' (export it with tolist())"
    )
    plain = pc.split_pattern(text.filter(~printed), column.separator)
    both = pa.concat_arrays([plain, _split_printed(text.filter(printed), column.separator)])
    return both.take(np.where(printed, len(plain) + np.cumsum(printed), np.cumsum(~printed)) - 1)


def split_items(values: pa.Array, column: Column, faults: Faults) -> tuple[pa.Array, np.ndarray]:
    """All the items of a column of lists, and how many each row has. A map's items are `key:value`."""
    if pa.types.is_map(values.type):
        pair = (decoded(values.keys).cast(pa.string()), values.items.cast(pa.string()).fill_null(""))
        joined = pc.binary_join_element_wise(*pair, column.weight_separator or ":")
        values = pa.ListArray.from_arrays(values.offsets, joined)
    if not is_list(values.type):
        values = _split_text(as_text(values, column.name, faults), column, faults)
    lengths = pc.list_value_length(values).fill_null(0).to_numpy().astype(np.int64)
    over = f" items, and the limit is {MAX_LIST_LENGTH:,}"
    faults.add(lengths > MAX_LIST_LENGTH, f"{column.name} has ", pa.array(lengths), over)
    return decoded(values.flatten()), lengths


def charge_rows(of_items: Faults, lengths: np.ndarray, faults: Faults) -> None:
    """A bad item makes its row bad."""
    faults.warnings.update(of_items.warnings)
    if of_items.bad.any():
        owners = np.searchsorted(np.cumsum(lengths), np.flatnonzero(of_items.bad), side="right")
        rows, firsts = np.unique(owners, return_index=True)
        faults.add_rows(rows, of_items.reasons().take(firsts))


def _split_weights(items: pa.Array, column: Column, faults: Faults) -> tuple[pa.Array, pa.Array]:
    """The ids and their weights. An item that has no weight weighs 1."""
    text = as_text(items, column.name, faults).fill_null("")
    parts = pc.split_pattern(text, column.weight_separator, max_splits=1, reverse=True)
    starts, counts = parts.offsets.to_numpy()[:-1], np.diff(parts.offsets.to_numpy())
    written = parts.values.take(pa.array(starts + 1, mask=counts < 2))
    weights = as_numbers(written, f"a weight in {column.name}", _PLAIN_NUMBERS, faults)
    return parts.values.take(starts), weights.fill_null(1)


def as_token_lists(values: pa.Array, column: Column, faults: Faults) -> dict[str, pa.Array]:
    """A multi-hot column by name: its lists of tokens and, if it has them, the lists of their weights."""
    items, lengths = split_items(values, column, faults)
    of_items, flat = Faults(len(items)), {}
    if column.weight_separator:
        items, flat[column.weights_name] = _split_weights(items, column, of_items)
    tokens = as_tokens(items, column, of_items)
    if column.padding is not None:
        tokens = without(tokens, pc.equal(tokens, column.padding))
    if not column.weight_separator and (bytes_of(tokens) == ord(":")).any():
        warning = 'items such as 3:0.7 are each a token, unless the column has weight_separator: ":"'
        of_items.warn(matches(tokens, r".+: ?\d*\.\d+"), f"{column.name}: {warning}")
    charge_rows(of_items, lengths, faults)
    flat = {column.name: tokens, **flat}
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    if tokens.null_count:
        present = tokens.is_valid().to_numpy(zero_copy_only=False)
        offsets = np.concatenate([[0], np.cumsum(present)])[offsets]
        flat = {name: array.filter(present) for name, array in flat.items()}
    return {name: pa.ListArray.from_arrays(offsets.astype(np.int32), array) for name, array in flat.items()}


def as_vectors(values: pa.Array, column: Column, data: DataConfig, faults: Faults) -> pa.Array:
    """Lists of `column.width` float32; NaN for a missing number."""
    items, lengths = split_items(values, column, faults)
    of_items = Faults(len(items))
    numbers = as_numbers(items, column.name, data, of_items).to_numpy(zero_copy_only=False)
    charge_rows(of_items, lengths, faults)
    full = lengths == column.width
    # A lone NULL stands for the whole vector.
    lone_null = (lengths == 1) & np.isnan(np.append(numbers, 0)[np.cumsum(lengths) - 1])
    wrong = ~full & (lengths > 0) & ~lone_null
    faults.add(wrong, f"{column.name} has ", pa.array(lengths), f" numbers, expected {column.width}")
    matrix = np.full((len(lengths), column.width), np.nan, np.float32)
    matrix[full] = numbers[np.repeat(full, lengths)].reshape(-1, column.width)
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), column.width)
