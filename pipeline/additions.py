"""Fits the user's own TFX components into the DAG."""

from collections.abc import Callable, Sequence

from tfx.dsl.components.base.base_node import BaseNode
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.types import standard_artifacts

from clickrank.config import Config
from clickrank.errors import ConfigError
from components.pusher import VETOES
from components.step import BY_STOCK, READ_OUTPUTS
from pipeline.platforms import open_platform

Extend = Callable[[dict[str, BaseNode]], Sequence[BaseNode]]
"""Given the steps by name, returns further TFX components."""
_BLESSINGS = (standard_artifacts.ModelBlessing, standard_artifacts.InfraBlessing)


def added_components(config: Config, steps: dict[str, BaseNode], extend: Extend | None) -> list[BaseNode]:
    """Those of `code.components` and of `extend`.

    Each step learns which of its outputs they read. The Pusher waits for their blessings, unless they wait
    for the Pusher.
    """
    added: list[BaseNode] = []
    functions: list[Callable[..., object]] = [*config.code.functions("components")]
    for function in [*functions, *filter(None, [extend])]:
        given = function(dict(steps))
        given = [given] if isinstance(given, BaseNode) else given
        if not isinstance(given, Sequence) or not all(isinstance(node, BaseNode) for node in given):
            raise ConfigError(f"{function} must return a list of TFX components; it gave {given!r:.200}.")
        added += given
    names = [*steps, *(node.id for node in added)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ConfigError(
            f"code.components: two components are named {twice[0]}. Rename one with `.with_id`."
        )
    for node in added:
        _give_beam_args(node, config)
    read = {node.id: _sources(node) for node in added}
    outputs = {source for sources in read.values() for source in sources}
    for node in (node for node in added if type(node).__module__.startswith("tfx.components.")):
        outputs |= {(producer, key + BY_STOCK) for producer, key in read[node.id]}
    for name, step in steps.items():
        if keys := sorted(key for producer, key in outputs if producer == name):
            step.exec_properties[READ_OUTPUTS] = " ".join(keys)
    behind = {"Pusher"}
    while later := {name for name, sources in read.items() if behind & {p for p, _ in sources}} - behind:
        behind |= later
    vetoes = [
        (n.id, c) for n in added if n.id not in behind for c in n.outputs.values() if c.type in _BLESSINGS
    ]
    if len(vetoes) > len(VETOES):
        raise ConfigError(
            f"code.components: at most {len(VETOES)} can give a blessing; received {len(vetoes)}."
        )
    if vetoes:
        steps["Pusher"].inputs.update(zip(VETOES, (channel for _, channel in vetoes), strict=False))
        steps["Pusher"].exec_properties["veto_names"] = " ".join(name for name, _ in vetoes)
    return added


def _sources(node: BaseNode) -> set[tuple[str, str]]:
    """The producer and the key of each output that the node reads. The key is empty where it only waits."""
    channels = [channel for channel in node.inputs.values() if getattr(channel, "output_key", None)]
    waited_for = {(upstream.id, "") for upstream in node.upstream_nodes}
    return waited_for | {(channel.producer_component_id, channel.output_key) for channel in channels}


def _give_beam_args(node: BaseNode, config: Config) -> None:
    """A stock step's Beam runs where ours does, and not on the default runner, which downloads Prism."""
    spec = getattr(node, "executor_spec", None)
    if isinstance(spec, BeamExecutorSpec):
        spec.beam_pipeline_args[:0] = open_platform(config).stock_beam_args()
