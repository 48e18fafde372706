"""The default schema: the shape of Criteo's display-advertising logs, in round figures."""

from clickrank_app.profile.document import ColumnProfile, Lengths, Profile

_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999, 0.9999)
# Missing share, minimum, the quantiles at _LEVELS, maximum.
_DENSE = (
    (0.45, 0, 0, 0, 1, 3, 9, 38, 100, 250, 1000),
    (0, -2, -1, 0, 3, 35, 200, 2500, 3000, 8000, 20_000),
    (0.21, 0, 1, 2, 6, 18, 45, 250, 2000, 20_000, 65_535),
    (0.22, 0, 1, 2, 4, 10, 19, 40, 65, 120, 500),
    (0.03, 0, 5, 330, 2800, 10_000, 31_000, 340_000, 900_000, 1_700_000, 2_600_000),
    (0.22, 0, 1, 8, 32, 100, 280, 1200, 3300, 8000, 60_000),
    (0.04, 0, 0, 1, 3, 11, 34, 200, 750, 2200, 8000),
    (0, 0, 0, 2, 7, 19, 35, 49, 110, 600, 5000),
    (0.04, 0, 2, 10, 38, 110, 260, 950, 2400, 5500, 18_000),
    (0.45, 0, 0, 0, 1, 1, 1, 3, 4, 6, 9),
    (0.04, 0, 0, 1, 1, 3, 6, 25, 57, 100, 180),
    (0.77, 0, 0, 0, 0, 1, 2, 15, 55, 160, 700),
    (0.22, 0, 1, 2, 4, 10, 20, 55, 140, 450, 4000),
)
# Missing share, cardinality, skew.
_TOKENS = (
    (0, 1500, 1.8),
    (0, 580, 0.95),
    (0.03, 10_000_000, 1.0),
    (0.03, 2_200_000, 1.05),
    (0, 300, 2.3),
    (0.12, 24, 1.6),
    (0, 12_500, 0.75),
    (0, 630, 2.0),
    (0, 3, 3.3),
    (0, 93_000, 1.0),
    (0, 5700, 0.8),
    (0.03, 8_400_000, 1.0),
    (0, 3200, 0.8),
    (0, 27, 1.4),
    (0, 15_000, 0.85),
    (0.03, 5_500_000, 1.0),
    (0, 10, 1.3),
    (0, 5700, 0.9),
    (0.44, 2200, 1.7),
    (0.44, 3, 0.1),
    (0.03, 7_000_000, 1.0),
    (0.76, 18, 2.2),
    (0, 15, 1.4),
    (0.03, 290_000, 1.1),
    (0.44, 100, 1.3),
    (0.44, 140_000, 1.1),
)


def criteo_profile() -> Profile:
    columns = {"label": ColumnProfile(kind="label")}
    for number, (missing, low, *quantiles, high) in enumerate(_DENSE, 1):
        columns[f"I{number}"] = ColumnProfile(
            kind="dense",
            missing=missing,
            integer=True,
            min=low,
            max=high,
            quantiles=dict(zip(_LEVELS, quantiles, strict=True)),
        )
    for number, (missing, cardinality, skew) in enumerate(_TOKENS, 1):
        columns[f"C{number}"] = ColumnProfile(
            kind="categorical",
            missing=missing,
            cardinality=cardinality,
            skew=skew,
            every_token=False,
            alphabet="hex",
            token_length=Lengths(min=8, max=8),
        )
    return Profile(columns=columns, click_rate=0.25)
