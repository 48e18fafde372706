"""Compiles the pipeline for a command, without the frameworks' noise."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clickrank.config import Config


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def compiled(config: "Config", verbose: bool) -> dict[str, Any]:
    from clickrank_app.terminal.quiet import framework_noise_to, loading_frameworks
    from pipeline.runners.vertex.chip_memory import configured_rows, overflow
    from pipeline.runners.vertex.readiness import check_services

    check_services(config)  # Before the seconds that TFX takes to import.
    if reason := overflow(config, configured_rows(config, at_most=True)):
        tell(f"warning: if the vocabularies fill up, {reason}")
    with framework_noise_to(None, verbose):
        with loading_frameworks():
            from pipeline.runners.vertex.compiler import compile_spec
        return compile_spec(config)
