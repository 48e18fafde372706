"""Says in words how a model stands against its baselines."""

from collections.abc import Mapping

from clickrank.judging.results import CLICK_RATE, FIGURE_NAMES, Comparison, OffPolicy

_BETTER = {"auc": 1, "log_loss": -1, "group_auc": 1, "ndcg": 1}


def baseline_name(name: str) -> str:
    return "each item's trailing click rate" if name == CLICK_RATE else name


def who_wins(baselines: Mapping[str, Comparison]) -> str:
    """A sentence for each baseline, the log's own first. Only a significant difference counts as a win."""
    sentences = []
    for name, piece in sorted(baselines.items(), key=lambda item: item[0] == CLICK_RATE):
        won, lost = list[str](), list[str]()
        for figure, sign in _BETTER.items():
            if (change := piece.change(figure)) and change.low * change.high > 0:
                (won if sign * change.value > 0 else lost).append(FIGURE_NAMES[figure])
        other = baseline_name(name)
        if won and lost:
            text = f"Our model beats {other} in {', '.join(won)}, and loses in {', '.join(lost)}"
        else:
            text = f"Our model {'beats' if won else 'loses to' if lost else 'ties with'} {other}"
        if piece.live and (theirs := piece.live.auc) and (ours := piece.candidate.auc):
            text += f": AUC {ours.value:.4f} against {theirs.value:.4f}"
        sentences.append(f"{text}.")
    return " ".join(sentences)


def top_pick(found: OffPolicy | None) -> str:
    """The off-policy estimate in a sentence or two; empty without a propensity column."""
    if not found:
        return ""
    sentences = [f"The log cannot support an off-policy estimate: {found.doubt}."] if found.doubt else []
    if rate := found.click_rate:
        sentences.append(
            f"{'Taken as it is, it gives our top pick' if found.doubt else 'Our top pick would get'} a click "
            f"rate of {rate.value:.2%} ({rate.low:.2%} to {rate.high:.2%}), with an effective sample size of "
            f"{found.effective_sample_size:,.0f} among {found.requests:,} requests."
        )
    return " ".join(sentences)
