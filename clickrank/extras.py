"""The optional parts of an installation. `clickrank-setup` reads this before any dependency is there."""

import importlib.util

from clickrank.errors import ClickrankError

MODULES = {"s3": "s3fs", "dask": "distributed", "kubeflow": "kfp.kubernetes", "mlflow": "mlflow"}
"""By extra: a module that only it installs."""


def is_installed(extra: str) -> bool:
    return importlib.util.find_spec(MODULES[extra]) is not None


def require(extra: str, wanted_by: str) -> None:
    """Raises `ClickrankError`, naming the setting that `wanted_by` describes, if the extra is missing."""
    if not is_installed(extra):
        raise ClickrankError(f"{wanted_by} needs the `{extra}` extra. Run: clickrank-setup --with {extra}")
