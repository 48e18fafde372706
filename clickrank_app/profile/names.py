"""What a column's name says about its content."""

import re

from clickrank.schema.columns import Kind

SURE_LABELS = ("label", "click", "clicked", "is_click", "is_clicked", "clk")
LIKELY_LABELS = ("target", "y", "clicks", "rating")
"""These may also be features, so they give way to any other column of 0s and 1s."""
_ROW_ID = re.compile(
    r"id|idx|index|key|row|uuid|unnamed_\d+|index_level_\d+"
    r"|(row|line|record|request|req|impression|imp|event|example|sample|auction|bid|log)_?(id|key|no|number)"
)
_CODE = re.compile(
    r"(?!(\w*(bid|paid|valid|void|grid)|mid|hybrid|liquid|rapid|solid|covid)s?$)\w*ids?|code|zip|zipcode|postcode"
    r"|type|category|cat|cate|class|segment|group|cluster|bucket|hash|sku|ip|asn|dma|version|occupation"
    r"|gender|region|city|country|brand|channel|os|key|idx|onehot"
)
_NAMED_THING = re.compile(
    r"user|customer|visitor|item|ad|adgroup|advertiser|campaign|creative|banner|placement|publisher|adexchange"
    r"|app|site|domain|device|browser|platform|carrier|article|video|movie|product|song|artist|album|author"
    r"|shop|store|seller|merchant|query|keyword|tag|topic|genre|language|province|state"
)
_QUANTITY = re.compile(
    r"n|num|count|counts|cnt|total|sum|avg|mean|price|cost|amount|age|duration|length|size|score|rate|ratio"
    r"|clicks|views|visits|impressions|seconds|secs|ms|minutes|hours|days|since|depth|income|revenue"
)
_CALENDAR = {"hour", "day", "weekday", "dow", "dayofweek", "week", "month", "date", "dt", "ds"}
_CLOCK = {"time", "timestamp", "datetime", "ts", "at", "epoch"}
_HISTORY = {"history", "hist", "recent", "last", "past", "previous", "prev", "seq", "sequence"}
_TOPIC = {"category", "cat", "cate", "genre", "topic", "section", "tag", "brand", "vertical"}
_ID = r"(_?(id|key|uuid|hash|no))?"
_USER = "user|customer|visitor|member|account|cookie|viewer|reader|subscriber|shopper|buyer"
_ITEM = "item|ad|article|news|video|movie|product|sku|song|track|post|doc|content|creative|listing|author"
_REQUEST = re.compile(
    r"(\w+_)?(request|req|impression|imp|auction|search|srch|page_?view|pv|slate|display|trace|group)"
    + _ID
    + r"|qid|rid|query_?id"
)
_ATTRIBUTE_TIME = re.compile(
    r"pub|publish(ed)?|publication|posted|upload(ed)?|released?|launch(ed)?|signup|sign|signed|joined"
    r"|regist(er|ered|ration)|birth|born|dob|expir(y|es|ed|ation)|last|first|prev|previous|next|since"
    r"|checkin|checkout|departure|arrival|due"
)
_LATER_TIME = re.compile(
    r"ingest(ed|ion)?|load(ed)?|insert(ed)?|etl|export(ed)?|process(ed|ing)?|received|updated?|modified"
    r"|created?|click(ed)?|end|start|session"
)
_REACTION = re.compile(
    r"((is|was|has|did|label)_)?(liked?|disliked?|hated?|follow(ed)?|comment(ed)?|shared?|forward(ed)?"
    r"|saved?|favou?rited?|collect(ed)?|retweet(ed)?|repl(y|ied)|long_view|profile_enter|finish(ed)?"
    r"|completed?|skip(ped)?|bounced?|conver(t|ted|sion)|purchased?|buy|bought|order(ed)?|sale|booked"
    r"|dismiss(ed)?|hide|hid(den)?|not_interested|report(ed)?|unsubscribed?"
    r"|booking|install(ed)?|attributed|add(ed)?_to_cart)(_(label|flag|bool))?"
)
_ENGAGEMENT = re.compile(
    r"(next_)?((play|watch|dwell|stay|read|view|listen)(ed|ing)?"
    r"(_?(time|duration|ratio|percent|percentage))?|(profile|comment)_stay_time|time_(spent|on_page)"
    r"|scroll_(depth|percent|percentage)|revenue|(conversion|order|purchase)_(value|amount))"
    r"(_(ms|s|sec|secs|seconds|usd))?"
)
_IMPRESSIONS = re.compile(
    r"((n|num|total)_)?(impressions?|imps?|impr|views|shows|shown|trials)(_(count|cnt))?"
)
_BY_KIND: dict[Kind, re.Pattern[str]] = {
    "weight": re.compile(r"((sample|example|row|importance)_)?weight"),
    "sampling_rate": re.compile(
        r"((neg|negative|row|log)_)?((sub|down)_?)?(sample|sampling|keep|inclusion)"
        r"_(rate|ratio|fraction|prob|probability)"
    ),
    "propensity": re.compile(
        r"((logging|logged)_)?(propensity(_score)?|p_?score)"
        r"|(action|logging|show|display|exposure|selection)_(prob|probability|propensity)"
    ),
    "baseline": re.compile(
        r"((old|prod|production|live|current|previous|prev|baseline|legacy|incumbent|champion|logged|served"
        r"|model|ranker|ranking)_)+(score|pred|prediction|prob|probability|p_?ctr)(_v_?\d+)?"
        r"|p_?(ctr|click)|(pred|predicted)_(ctr|click|prob|probability)|prediction|baseline"
    ),
}


def words(name: str) -> list[str]:
    """`userId`, `user_id` and `User ID` all give user, id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)]


def plain(name: str) -> str:
    return "_".join(words(name))


def named_kind(name: str) -> Kind | None:
    """`weight`, `sampling_rate`, `propensity` or `baseline`, for a column that is named like one."""
    return next((kind for kind, pattern in _BY_KIND.items() if pattern.fullmatch(plain(name))), None)


def is_like_label(name: str) -> bool:
    """Also such as `labels`, `clicks` or `article_ids_clicked`."""
    return plain(name) in (*SURE_LABELS, "labels", "clicks") or words(name)[-1:] == ["clicked"]


def is_history(name: str) -> bool:
    return bool(_HISTORY.intersection(words(name)))


def is_candidate(name: str) -> bool:
    """Such as `items`, `candidate_ids` or `article_ids_inview`."""
    return bool(re.fullmatch(rf"({_ITEM}|candidate|shown)s?(_ids?)?(_inview|_list)?", plain(name)))


def is_row_id(name: str) -> bool:
    return bool(_ROW_ID.fullmatch(plain(name)))


def is_code(name: str) -> bool:
    """The last word decides: `category_count` is a quantity and `price_bucket` a code."""
    parts = [word for word in words(name) if not word.isdigit()]
    if not parts or parts[0] in ("n", "num"):
        return False
    # `campaign` and `ad_campaign` are ids, but `spend_per_campaign` is not.
    is_thing = all(_NAMED_THING.fullmatch(word) for word in parts)
    return bool(_CODE.fullmatch(parts[-1]) or parts[0] in ("id", "onehot") or is_thing)


def is_quantity(name: str) -> bool:
    return any(_QUANTITY.fullmatch(word) for word in words(name))


def is_calendar(name: str) -> bool:
    """Such as `hour` or `day_of_week`, but not `clicks_last_hour`."""
    return bool(_CALENDAR.intersection(words(name))) and not is_quantity(name)


def is_clock(name: str) -> bool:
    return bool(_CLOCK.intersection(words(name))) or is_calendar(name)


def is_request(name: str) -> bool:
    return bool(_REQUEST.fullmatch(plain(name)))


def is_visit(name: str) -> bool:
    """An id that lasts for one request or one session."""
    return bool(re.fullmatch(r"(\w+_)?(session|visit|request|impression|trace)_?(id|uuid)", plain(name)))


def is_user(name: str) -> bool:
    return bool(re.fullmatch(rf"(\w+_)?({_USER}){_ID}|u_?id|(device|client|browser)_?id", plain(name)))


def is_entity(name: str) -> bool:
    """A user or an item: something that comes back, however a file happens to be sorted."""
    return is_user(name) or is_candidate(name) or bool(re.fullmatch(rf"(\w+_)?({_ITEM}){_ID}", plain(name)))


def is_attribute_time(name: str) -> bool:
    """Such as `published_at` or `last_login`, which date something other than the row."""
    return any(_ATTRIBUTE_TIME.fullmatch(word) for word in words(name))


def is_later_time(name: str) -> bool:
    """Such as `ingested_at`: near the event's time, and second choice to it."""
    return any(_LATER_TIME.fullmatch(word) for word in words(name))


def is_reaction(name: str) -> bool:
    """Such as `is_like` or `purchased`, but not `likes` or `liked_before`."""
    return bool(_REACTION.fullmatch(plain(name)))


def is_engagement(name: str) -> bool:
    """Such as `dwell_time` or `play_time_ms`, but not `avg_watch_time`."""
    return bool(_ENGAGEMENT.fullmatch(plain(name)))


def is_impression_count(name: str) -> bool:
    return bool(_IMPRESSIONS.fullmatch(plain(name)))


def is_topic(name: str) -> bool:
    """What an item is about, in which users' tastes differ the most."""
    return bool(_TOPIC.intersection(words(name)))


def is_version(name: str) -> bool:
    return words(name)[-1:] in (["version"], ["ver"])


def is_period_folder(name: str) -> bool:
    """Such as the `dt` of `dt=2026-03-01/`, or the `month` of `month=3/`."""
    return is_calendar(name) or bool(re.fullmatch("year|yr|y|mon|mm?|dd?|hr|hh?", plain(name)))
