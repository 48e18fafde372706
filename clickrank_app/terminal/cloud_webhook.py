"""Gets a webhook's address to the steps of a compiled pipeline, whose spec holds only a reference."""

from typing import TYPE_CHECKING

from clickrank_app.terminal.vertex_spec import tell

if TYPE_CHECKING:
    from clickrank.config import Config

_BEST = {"kubeflow": "env:NAME, with NAME in kubeflow.secrets", "vertex": "secret:projects/P/secrets/S"}


def webhook_warning(config: "Config", target: str) -> str | None:
    """Why the steps could not read the address, if they could not."""
    kind, _, name = (config.release.webhook or "").partition(":")
    if kind == "address":
        return (
            "release.webhook: a spec never holds the address. `submit` and `schedule apply` store it in the "
            f"work folder. If you run the spec in another way, set it to {_BEST[target]}."
        )
    kubeflow = config.kubeflow if target == "kubeflow" else None
    is_passed = kubeflow and name in kubeflow.secrets | kubeflow.env
    if (kind == "env" and not is_passed) or (kind == "file" and "://" not in name):
        return f"release.webhook: the steps can read {kind}:{name} only from the image. Use {_BEST[target]}."
    return None


def share_webhook(config: "Config", target: str) -> None:
    """Stores an address where the steps find it, or warns of a reference that they cannot follow."""
    from clickrank.config.secrets import keep_address
    from clickrank.config.webhook import GIVEN
    from clickrank.storage.workdir import Workdir

    if (config.release.webhook or "").startswith(GIVEN):
        keep_address(config, for_cloud=True)
        tell(f"note: the steps read the webhook's address from {Workdir(config.workdir).secrets}.")
    elif warning := webhook_warning(config, target):
        tell(f"warning: {warning}")
