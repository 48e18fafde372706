"""`compile`, `submit` and `promote`: the pipeline on Vertex AI or Kubeflow, and its endpoint."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from clickrank import progress
from clickrank.errors import ConfigError
from clickrank_app.commands import schedule
from clickrank_app.terminal import kubeflow, options
from clickrank_app.terminal.cloud_webhook import share_webhook, webhook_warning
from clickrank_app.terminal.vertex_spec import compiled, tell

if TYPE_CHECKING:
    from clickrank.config import Config

_SPEC = rb"\W*components\W+(?i:(comp-)?[\w-]+\W+executorLabel|(comp-)?Data-?Checks)"


def register(app: typer.Typer) -> None:
    app.command("compile")(compile_)
    app.command()(submit)
    app.add_typer(schedule.commands(), name="schedule")
    app.command()(promote)


def compile_(
    out: Annotated[str, typer.Option(metavar="FILE", help="Where the spec goes: YAML, or JSON for *.json.")],
    config_file: options.ConfigFile = None,
    target: Annotated[Literal["vertex", "kubeflow"], typer.Option(help="Where it will run.")] = "vertex",
    force: options.Force = False,
    data: options.Data = None,
    preset: options.Preset = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_of: options.AsOf = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Write the pipeline as a KFP v2 spec. Needs no credentials and no network."""
    import yaml

    from clickrank import storage
    from clickrank.config import load_config
    from clickrank_app.terminal.outputs import check_out, starts_like
    from pipeline.runners.kubeflow.compiler import gaps as kubeflow_gaps
    from pipeline.runners.vertex.readiness import gaps

    config = load_config(config_file, data=data, preset=preset, workdir=workdir, as_of=as_of, sets=sets or ())
    check_out(out, "pipeline.yaml", starts_like(_SPEC), force, filter(None, [config_file]))
    if target == "kubeflow":
        documents, warnings = kubeflow.compiled(config, verbose), list(kubeflow_gaps(config))
    else:
        documents, warnings = [compiled(config, verbose)], list(gaps(config))
    warnings += filter(None, [webhook_warning(config, target)])
    spec, as_yaml = documents[0], not out.lower().endswith(".json")
    if documents[1:] and not as_yaml:
        raise ConfigError(
            "kubeflow.secrets: they take a second document, which only YAML holds. Name a .yaml file."
        )
    text = yaml.safe_dump_all(documents, width=120) if as_yaml else json.dumps(spec, indent=1, sort_keys=True)
    storage.write_bytes(storage.absolute(out), text.encode())
    for warning in warnings:
        tell(f"warning: before this spec can run: {warning}")
    if as_json:
        options.print_json({"spec": out, "tasks": sorted(spec["root"]["dag"]["tasks"]), "warnings": warnings})
    else:
        print(out)


def submit(
    config_file: options.ConfigFile = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the steps, and exit as `run` would.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the request; send nothing.")] = False,
    job_id: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Name the job. With the same ID, a repeat starts no other."),
    ] = None,
    target: kubeflow.Target = None,
    data: options.Data = None,
    preset: options.Preset = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_of: options.AsOf = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Run the pipeline once on Vertex AI or Kubeflow."""
    from clickrank.config import load_config
    from pipeline.runners.vertex.readiness import require_ready

    config = load_config(
        config_file, data=data, preset=preset, workdir=workdir, as_of=as_of, sets=sets or (), remembered=True
    )
    if kubeflow.is_meant(config, target):
        raise typer.Exit(kubeflow.submit(config, job_id, wait, dry_run, as_json, verbose))
    require_ready(config)

    from pipeline.runners.vertex import jobs

    name = jobs.job_id(config, job_id)
    request = jobs.job_request(config, compiled(config, verbose), name)
    if dry_run:
        options.print_json(jobs.as_sent(request))
        return
    share_webhook(config, "vertex")
    client = jobs.Jobs(config)
    if client.create(request) or not job_id:
        tell(f"Job {name} was submitted.")
    else:
        tell(f"Job {name} exists, so nothing was submitted.")
    link = jobs.console_link(config, name)
    if wait:
        tell(link)
        raise typer.Exit(_follow(client, name, config, as_json))
    if as_json:
        options.print_json({"job": name, "console": link})
    else:
        print(link)


def _follow(client: Any, name: str, config: "Config", as_json: bool) -> int:
    from clickrank_app.terminal.outcome import show

    try:
        return show(client.follow(name, tell), config, as_json)
    except KeyboardInterrupt:
        tell(f"The job goes on. To follow it again, add --job-id {name}.")
        raise


def promote(
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """End a canary: send all of the Vertex AI endpoint's traffic to the live release."""
    from clickrank.config import load_config
    from pipeline.platforms import open_platform
    from pipeline.runners.vertex.project import services

    config = load_config(config_file, workdir=workdir, sets=sets or (), remembered=True)
    if not services(config).endpoint:
        raise ConfigError("vertex.endpoint: must be set, and workdir must be the pipeline's gs:// folder.")

    from pipeline.runners.vertex.deployment import Deployment

    ledger = open_platform(config).ledger()
    with progress.listening(progress.Printer()):
        ledger.settle()
        live = ledger.require_live()
        Deployment(config).promote(live, ledger.archive(live).model)
    if as_json:
        options.print_json({"version": live.version, "traffic_percent": 100})
    else:
        print(f"Version {live.version} has all the traffic.")
