"""The entry point of a task that runs a component of the user's. Its code comes in the environment."""

import os
import runpy

from clickrank.config.code import CodeConfig
from clickrank.config.packed import unpacked

CODE_VARIABLE = "CLICKRANK_CODE"
TFX_ENTRY = "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"


def load_components() -> None:
    """Runs the modules that define the components, so that TFX can import their executors."""
    if text := os.environ.get(CODE_VARIABLE):
        for function in CodeConfig.model_validate_json(unpacked(text)).functions("components"):
            function.load()


if __name__ == "__main__":
    load_components()
    runpy.run_module(TFX_ENTRY, run_name="__main__")
