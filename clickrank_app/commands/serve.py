"""`clickrank serve`: answers REST and gRPC requests with the live release."""

import os
import sys
from json import dumps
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
Workers = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="Processes that share the ports. The default is 1."),
]
RequestLog = Annotated[
    str | None, typer.Option("--request-log", metavar="FOLDER", help="Log the scored requests there.")
]
Second = Annotated[
    str | None,
    typer.Option(
        "--second", metavar="VERSION", help="Also run this release, or `previous`: in shadow, by default."
    ),
]
Share = Annotated[
    float | None,
    typer.Option("--share", metavar="FRACTION", help="Let the second version answer this share."),
]
ShareKey = Annotated[
    str | None, typer.Option("--share-key", metavar="COLUMN", help="The column that the share sticks to.")
]
Journal = Annotated[
    str | None, typer.Option("--journal", metavar="URL", help="Share live counts through Redis or Valkey.")
]
Clock = Annotated[
    str | None, typer.Option("--clock", metavar="wall|requests", help="`requests` is for replaying a log.")
]
TokenFile = Annotated[
    str | None, typer.Option("--token-file", metavar="FILE", help="Require the bearer token in this file.")
]
TlsCert = Annotated[str | None, typer.Option("--tls-cert", metavar="FILE", help="A PEM certificate chain.")]
TlsKey = Annotated[str | None, typer.Option("--tls-key", metavar="FILE", help="Its PEM private key.")]


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    workdir: options.Workdir = None,
    host: Host = None,
    port: Port = None,
    grpc_port: GrpcPort = None,
    model_dir: ModelDir = None,
    model_version: ModelVersion = None,
    workers: Workers = None,
    request_log: RequestLog = None,
    second: Second = None,
    share: Share = None,
    share_key: ShareKey = None,
    journal: Journal = None,
    clock: Clock = None,
    token_file: TokenFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    config_file: options.ConfigOption = None,
    sets: options.Sets = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Serve the live release over REST and gRPC, and follow releases and rollbacks."""
    from clickrank.config.remembered import open_config
    from clickrank_app.server import process
    from clickrank_app.server.access import load_access
    from clickrank_app.server.addresses import choose_addresses
    from clickrank_app.server.workers import supervise

    if not (model_dir or workdir):
        model_dir = os.environ.get("AIP_STORAGE_URI")
    if model_version and not model_dir:
        raise InputError(
            "--model-version goes with --model-dir. To serve an earlier release, use `clickrank rollback`."
        )
    addresses = choose_addresses(host, port, grpc_port, os.environ)
    settings = {
        "workers": workers,
        "request_log.path": request_log,
        "second.version": second,
        "second.share": share,
        "second.key": share_key,
        "feedback.journal": journal,
        "feedback.clock": clock,
        "token_file": token_file,
        "tls_certificate": tls_cert,
        "tls_key": tls_key,
    }
    given = [
        f"serving.{key}={dumps(value, ensure_ascii=False)}"
        for key, value in settings.items()
        if value is not None
    ]
    config = open_config(
        config_file, workdir=workdir, sets=[*given, *(sets or ())], remembered=bool(workdir or not model_dir)
    )
    export = process.find_export(model_dir, model_version) if model_dir else None
    setup = process.ServerSetup(config, addresses, load_access(config.serving, os.environ), export, verbose)
    for warning in process.prepare(setup):
        print(f"warning: {warning}", file=sys.stderr)

    def announce(listening: "Listening", version: int) -> None:
        url = f"{listening.rest}/v1/models/{config.name}"
        if json:
            # The stream stays open, and programs find the value's end by the line that holds its last brace.
            print(
                dumps(
                    {"name": config.name, "version": version, "rest": url, "grpc": listening.grpc}, indent=2
                )
            )
        else:
            print(f"Serving {config.name}, version {version}.\nREST  {url}:predict\ngRPC  {listening.grpc}")
        sys.stdout.flush()

    (supervise if config.serving.workers > 1 else process.serve)(setup, announce)
