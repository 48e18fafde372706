"""The settings of other sections that name a label, or need a certain kind of one."""

import math
from collections.abc import Iterable

from pydantic import ValidationError

from clickrank.config.retraining import BOUNDS, DROPS, GateConfig
from clickrank.config.sections import Sections
from clickrank.schema.formula import names_in

_OF_EVERY_LABEL = (
    *("min_rows", "min_clicks", "min_auc", "max_column_auc", "calibration", "max_auc_drop"),
    *("max_log_loss_rise", *BOUNDS, *DROPS),
)
_OF_THE_FIRST = ("max_possible_miscalibration", "max_possible_auc_drop", "max_possible_log_loss_rise")
_OF_A_NUMBER = ("min_rows", "calibration", "min_r2", "max_rmse_rise", "min_ndcg", "max_ndcg_drop")
_GROUPED = ("min_group_auc", "min_ndcg", "max_group_auc_drop", "max_ndcg_drop")


def check_label_settings(config: Sections) -> None:
    """Raises a `ValueError` that starts with the key at fault."""
    task, settings, gate = config.task, config.labels, config.gate
    names = [label.name for label in task.labels]
    require_among("labels.loss_weights", settings.loss_weights, names, "a label")
    require_among("gate.labels", gate.labels, names, "a label")
    require_among("gate.report_only", gate.report_only, names[1:], "an auxiliary label")
    grouping = [column.name for column in config.data.of_kind("group", "categorical", "slice", "key")]
    require_among("gate.group_by", filter(None, [gate.group_by]), grouping, "a column of ids")
    if settings.formula:
        numbers = [column.name for column in config.data.of_kind("dense") if column.width == 1]
        read = names_in(settings.formula)
        require_among("labels.formula", read, names + numbers, "a label or a dense column")
        if set(read).isdisjoint(names):
            raise ValueError(f"labels.formula: must read a label. Choose from: {', '.join(names)}")
    if settings.sharing != "shared_bottom" and not config.model.deep:
        raise ValueError(f"labels.sharing: the experts of {settings.sharing} need model.deep")
    for name, hours in config.slow_labels.items():
        if config.window.train_days < (needed := train_days_for(hours)):
            raise ValueError(
                f"window.train_days: a period must still be in the window when its {name} has arrived. "
                f"Set at least {needed}; received {config.window.train_days}"
            )
    _check_limits(config)


def train_days_for(delay_hours: float) -> int:
    """The shortest window in which a period matures, is judged, and then has its holdout learnt."""
    return math.ceil(delay_hours / 24) + 2


def require_among(key: str, names: Iterable[str], known: list[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{key}: {name!r} is not {what}. Choose from: {', '.join(known[:60])}")


def _check_limits(config: Sections) -> None:
    gate, task = config.gate, config.task
    for label in task.labels:
        key, first = f"gate.labels.{label.name}", label == task.label
        known = _OF_A_NUMBER if label.numeric else _OF_EVERY_LABEL + _OF_THE_FIRST * first
        require_among(key, gate.labels.get(label.name, ()), list(known), "a limit of this label")
        try:
            own = gate.for_label(label.name, first=first)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"{key}.{fault['loc'][0]}: {fault['msg']}") from None
        for limit in _GROUPED:
            if (
                getattr(own, limit) not in (None, GateConfig.model_fields[limit].default)
                and not config.group_by
            ):
                where = key if limit in gate.labels.get(label.name, ()) else "gate"
                raise ValueError(f"{where}.{limit}: needs a column of kind group, or gate.group_by")
