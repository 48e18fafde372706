"""`clickrank serve`: answers REST and gRPC requests with the live release."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.errors import InputError
from clickrank_app.terminal import options

if TYPE_CHECKING:
    from clickrank_app.server.lifecycle import Listening

Host = Annotated[
    str | None, typer.Option("--host", metavar="ADDRESS", help="Where to listen. The default is 127.0.0.1.")
]
Port = Annotated[
    int | None,
    typer.Option("--port", metavar="N", min=0, max=65535, help="For REST; 0 is any. The default is 8501."),
]
GrpcPort = Annotated[
    int | None,
    typer.Option(
        "--grpc-port", metavar="N", min=0, max=65535, help="For gRPC. The default is 8500 if it is free."
    ),
]
ModelDir = Annotated[
    str | None, typer.Option("--model-dir", metavar="DIR", help="Serve this one export, with no ledger.")
]
ModelVersion = Annotated[
    int | None,
    typer.Option(
        "--model-version", metavar="N", min=1, max=2**63 - 1, help="The version to report for that export."
    ),
]


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    workdir: options.Workdir = None,
    host: Host = None,
    port: Port = None,
    grpc_port: GrpcPort = None,
    model_dir: ModelDir = None,
    model_version: ModelVersion = None,
    config_file: options.ConfigOption = None,
    sets: options.Sets = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Serve the live release over REST and gRPC, and follow releases and rollbacks."""
    from clickrank.config.load import load_config
    from clickrank_app.server.addresses import choose_addresses
    from clickrank_app.server.process import serve_export, serve_ledger
    from clickrank_app.terminal.quiet import framework_noise_to

    if not (model_dir or workdir):
        model_dir = os.environ.get("AIP_STORAGE_URI")
    if model_version and not model_dir:
        raise InputError(
            "--model-version goes with --model-dir. To serve an earlier release, use `clickrank rollback`."
        )
    addresses = choose_addresses(host, port, grpc_port, os.environ)
    config = load_config(
        config_file, workdir=workdir, sets=sets or (), remembered=bool(workdir or not model_dir)
    )

    def announce(listening: "Listening", version: int) -> None:
        url = f"{listening.rest}/v1/models/{config.name}"
        if json:
            options.print_json({"name": config.name, "version": version, "rest": url, "grpc": listening.grpc})
        else:
            print(f"Serving {config.name}, version {version}.\nREST  {url}:predict\ngRPC  {listening.grpc}")
        sys.stdout.flush()

    with framework_noise_to(None, verbose):
        if model_dir:
            serve_export(config, model_dir, model_version, addresses, announce)
        else:
            serve_ledger(config, addresses, announce)
