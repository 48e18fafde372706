"""The ranking formula: arithmetic on labels and dense columns. It is parsed, and never run as Python."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

FUNCTIONS = {"log": 1, "log1p": 1, "exp": 1, "sqrt": 1, "min": 2, "max": 2, "coalesce": 2}
"""Each with its number of arguments."""
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_LARGEST_FLOAT32 = 3.4e38


def evaluate(
    formula: str,
    value_of: Callable[[str], Any],
    number: Callable[[float], Any],
    functions: Mapping[str, Callable[..., Any]],
) -> Any:
    """The formula's value in the caller's own type, such as tensors. A `ValueError` says what is wrong.

    Args:
        value_of: Gives the value of a name. A name that is no plain word stands in quotes.
        number: Gives a constant in that type.
        functions: One for each of `FUNCTIONS`.
    """

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(name) | ast.Constant(str() as name):
                return value_of(name)
            case ast.Constant(int() | float() as constant) if abs(constant) < _LARGEST_FLOAT32:
                return number(float(constant))
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.Call(ast.Name(name), arguments, []) if FUNCTIONS.get(name) == len(arguments):
                return functions[name](*map(value, arguments))
        raise ValueError(
            f"may hold names, numbers, + - * / **, log(x), log1p(x), exp(x), sqrt(x), min(x, y), "
            f"max(x, y) and coalesce(x, default), but not `{ast.unparse(node)}`"
        )

    try:
        return value(ast.parse(" ".join(formula.splitlines()).strip(), mode="eval").body)
    except (SyntaxError, RecursionError):
        raise ValueError("must be arithmetic, such as `click * (1 + 2 * like)`") from None


def names_in(formula: str) -> list[str]:
    """The labels and columns that it reads, each once."""
    names: dict[str, float] = {}
    evaluate(
        formula,
        lambda name: names.setdefault(name, math.nan),
        lambda _: math.nan,
        dict.fromkeys(FUNCTIONS, lambda *_: math.nan),
    )
    return list(names)
