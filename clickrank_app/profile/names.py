"""What a column's name says about its content."""

import re

SURE_LABELS = ("label", "click", "clicked", "is_click", "is_clicked", "clk")
LIKELY_LABELS = ("target", "y", "clicks", "rating")
"""These may also be features, so they give way to any other column of 0s and 1s."""
_WEIGHTS = {"weight", "sample_weight", "example_weight", "row_weight", "importance_weight"}
_ROW_ID = re.compile(
    r"id|idx|index|key|row|uuid|unnamed_\d+|index_level_\d+"
    r"|(row|line|record|request|req|impression|imp|event|example|sample|auction|bid|log)_?(id|key|no|number)"
)
_CODE = re.compile(
    r"id|ids|[ucipa]id|(user|item|ad|site|app|movie|product|shop|device|campaign)id|code|zip|zipcode|postcode"
    r"|type|category|cat|cate|class|segment|group|cluster|bucket|hash|sku|ip|asn|dma|version|occupation"
    r"|gender|region|city|country|brand|channel|os"
)
_QUANTITY = re.compile(
    r"n|num|count|counts|cnt|total|sum|avg|mean|price|cost|amount|age|duration|length|size|score|rate|ratio"
    r"|clicks|views|visits|impressions|seconds|secs|ms|minutes|hours|days|since|depth|income|revenue"
)
_CALENDAR = {"hour", "day", "weekday", "dow", "dayofweek", "week", "month", "date", "dt", "ds"}
_CLOCK = {"time", "timestamp", "datetime", "ts", "at", "epoch"}


def words(name: str) -> list[str]:
    """`userId`, `user_id` and `User ID` all give user, id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)]


def plain(name: str) -> str:
    return "_".join(words(name))


def is_weight(name: str) -> bool:
    return plain(name) in _WEIGHTS


def is_row_id(name: str) -> bool:
    return bool(_ROW_ID.fullmatch(plain(name)))


def is_code(name: str) -> bool:
    """The last word decides: `category_count` is a quantity and `price_bucket` a code."""
    parts = [word for word in words(name) if not word.isdigit()]
    return bool(parts and _CODE.fullmatch(parts[-1])) and parts[0] not in ("n", "num")


def is_quantity(name: str) -> bool:
    return any(_QUANTITY.fullmatch(word) for word in words(name))


def is_calendar(name: str) -> bool:
    """Such as `hour` or `day_of_week`, but not `clicks_last_hour`."""
    return bool(_CALENDAR.intersection(words(name))) and not is_quantity(name)


def is_clock(name: str) -> bool:
    return bool(_CLOCK.intersection(words(name))) or is_calendar(name)
