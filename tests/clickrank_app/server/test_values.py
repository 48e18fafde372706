import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.tokens import as_tokens
from clickrank.schema.columns import Column
from clickrank.schema.spelling import REWRITTEN
from clickrank_app.server import values

pieces = st.sampled_from(
    ["a", "E", "e5", "_", "0", "17", "-", ".", " ", "é", "null", "None", "NA", "true", "False"]
)
texts = (
    st.lists(pieces, max_size=3).map("".join)
    | st.from_regex(REWRITTEN, fullmatch=True, alphabet=st.characters(codec="ascii"))
    | st.integers(-30_000, 30_000).map(lambda day: str(day * 86_400_000))
    | st.none()
)


@settings(max_examples=300)
@given(st.lists(texts, min_size=1, max_size=2), st.sampled_from([None, False]))
def test_the_shortcut_for_plain_tokens_never_differs_from_the_reader(given, canonical):
    column = Column(name="site", kind="categorical", canonical=canonical)
    found = values.tokens({"site": given}, column, {})
    assert found.equals(as_tokens(pa.array(given, pa.string()), column, Faults(len(given))))
    under_nulls = pa.Array.from_buffers(pa.string(), len(found), [None, *found.buffers()[1:]])
    assert under_nulls.equals(found.fill_null(""))
