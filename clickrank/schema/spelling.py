"""The rewrites that give a value one token. Arrow and TensorFlow both read these patterns with RE2."""

REWRITES = (
    (r"^(?:True|TRUE)$", "true"),
    (r"^(?:False|FALSE)$", "false"),
    (r"^(?:NaN|nan|\\N)$", ""),
    # Zeros that end a fraction, of a number or of a time of day.
    (r"^(-?\d+|\d\d:\d\d:\d\d)(?:\.0*|(\.\d*[1-9])0+)$", r"\1\2"),
    (r"^-0$", "0"),
    (r"^(\d{4}-\d\d-\d\d)(?:[T ]00:00:00(?:\.0+)?)(?:Z|\+00:?00)?$", r"\1"),
    (r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0+)?(?:Z|\+00:?00)?$", r"\1 \2"),
)
"""In order. The empty string is a missing value."""

REWRITTEN = "|".join(pattern[1:-1] for pattern, _ in REWRITES)
"""Matches, as a whole, the tokens that a rewrite applies to."""
