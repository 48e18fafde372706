"""`clickrank --help`, with the commands grouped by their job."""

from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Get started": ("init", "inspect", "synth", "doctor"),
    "Train and release": ("run", "releases", "rollback", "prune"),
    "Watch over it": ("status", "report", "accept", "quarantine"),
    "Improve the model": ("backtest", "experiment", "experiments", "tune", "adopt"),
    "Serve and score": ("serve", "score", "join"),
    "Run on Vertex AI or Kubeflow": ("compile", "submit", "schedule", "promote"),
}


class GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names]
                )
