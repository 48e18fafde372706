"""Runs the pipeline from Python, with one more TFX component: python -P own_component.py CONFIG."""

import sys
from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.dsl.components.base.base_node import BaseNode
from tfx.types.standard_artifacts import PushedModel

from clickrank.config import load_config
from pipeline.local import run


@component
def announce(pushed: InputArtifact[PushedModel], path: Parameter[str]) -> None:
    if pushed.get_int_custom_property("pushed"):  # Not so when the model was held.
        Path(path).write_text(pushed.get_string_custom_property("pushed_destination"))


def main(config_file: str) -> int:
    config = load_config(config_file)

    def extend(steps: dict[str, BaseNode]) -> list[BaseNode]:
        return [
            announce(pushed=steps["Pusher"].outputs["pushed_model"], path=f"{config.workdir}/announced.txt")
        ]

    summary = run(config, extend=extend)
    print(summary.status, summary.version, summary.metrics)
    return summary.exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
