"""A profile as tables for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from clickrank_app.profile.document import TOKEN_KINDS, ColumnProfile, Lengths, Profile

_UNWRAPPED = 1000


def visible(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else "?" for character in text)


def print_profile(profile: Profile) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    clicks = (
        "no label"
        if profile.positives is None
        else f"{profile.positives:,} clicks ({profile.click_rate:.2%})"
    )
    console.print(f"{profile.rows:,} rows, {clicks}, {profile.bad_rows:,} bad rows")
    columns = {name: column for name, column in profile.columns.items() if column.kind != "ignore"}
    numbers = [
        [*_start(name, it), *map(_number, (it.min, it.max, it.mean, it.std))]
        for name, it in columns.items()
        if it.kind not in TOKEN_KINDS
    ]
    tokens = [
        [
            *_start(name, it),
            "" if it.skew is None else f"{it.skew:.2f}",
            _range(it.token_length),
            _range(it.list_length),
        ]
        for name, it in columns.items()
        if it.kind in TOKEN_KINDS
    ]
    _print_table(console, ("min", "max", "mean", "deviation"), numbers)
    _print_table(console, ("skew", "token length", "list length"), tokens)
    if ignored := [name for name in profile.columns if name not in columns]:
        console.print(Text(f"\nNot read: {visible(', '.join(ignored))}"))
    if any(column.estimated for column in columns.values()):
        console.print("\n~ marks an estimate.")


def _print_table(console: Console, headings: Sequence[str], rows: list[list[str]]) -> None:
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    names = ("column", "kind", "missing", "distinct", *headings)
    shown = [at for at in range(len(names)) if any(row[at] for row in rows)]
    for at in shown:
        table.add_column(names[at], justify="left" if at < 2 else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(row[at]) for at in shown))
    console.print()
    console.print(table)


def _start(name: str, column: ColumnProfile) -> list[str]:
    kind = f"{column.kind}[{column.width}]" if column.width else column.kind
    missing = "<0.1%" if 0 < column.missing < 0.001 else f"{column.missing:.1%}"
    return [visible(name), kind, missing, f"{'~' * bool(column.estimated)}{column.cardinality:,}"]


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e10 else f"{value:.4g}"


def _range(lengths: Lengths | None) -> str:
    if lengths is None or lengths.min == lengths.max:
        return str(lengths.max) if lengths else ""
    return f"{lengths.min}-{lengths.max}" + ("" if lengths.mean is None else f", mean {lengths.mean:.1f}")
