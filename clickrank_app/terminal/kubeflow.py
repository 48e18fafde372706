"""What `compile`, `submit` and `schedule` do for open-source Kubeflow."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from clickrank.errors import ConfigError
from clickrank_app.terminal import options
from clickrank_app.terminal.cloud_webhook import share_webhook
from clickrank_app.terminal.vertex_spec import tell

if TYPE_CHECKING:
    from clickrank.config import Config

Target = Annotated[
    Literal["vertex", "kubeflow"] | None,
    typer.Option(help="The default is kubeflow for a config with only that section, and else vertex."),
]


def is_meant(config: "Config", target: str | None) -> bool:
    return target == "kubeflow" if target else bool(config.kubeflow and not config.vertex)


def compiled(config: "Config", verbose: bool, *, ready: bool = False) -> list[dict[str, Any]]:
    """The spec's YAML documents. With `ready`, a config that could not run is refused first."""
    from clickrank_app.terminal.quiet import framework_noise_to, loading_frameworks
    from pipeline.runners.kubeflow.compiler import compile_documents, gaps

    if ready and (found := list(gaps(config))):
        raise ConfigError("\n".join(found))
    with framework_noise_to(None, verbose), loading_frameworks():
        return compile_documents(config)


def submit(
    config: "Config", name: str | None, wait: bool, dry_run: bool, as_json: bool, verbose: bool
) -> int:
    from clickrank_app.terminal.outcome import show
    from pipeline.runners.kubeflow.client import Kubeflow

    documents = compiled(config, verbose, ready=True)
    if dry_run:
        options.print_json(documents)
        return 0
    share_webhook(config, "kubeflow")
    client = Kubeflow(config)
    run_id, is_new = client.submit(documents, name)
    tell(f"Run {run_id} was submitted." if is_new else f"Run {name} exists, so nothing was submitted.")
    if wait:
        tell(client.link(run_id))
        return show(client.follow(run_id, tell), config, as_json)
    options.print_json({"job": run_id, "console": client.link(run_id)}) if as_json else print(
        client.link(run_id)
    )
    return 0


def apply(config: "Config", dry_run: bool, as_json: bool, verbose: bool) -> None:
    from pipeline.runners.kubeflow.client import Kubeflow

    documents = compiled(config, verbose, ready=True)
    if dry_run:
        return options.print_json(documents)
    share_webhook(config, "kubeflow")
    change, schedule = Kubeflow(config).apply(documents)
    if as_json:
        return options.print_json(dataclasses.asdict(schedule) | {"change": change})
    return print(f"Schedule {schedule.id} of {schedule.model} is {change}: {schedule.cron}")
