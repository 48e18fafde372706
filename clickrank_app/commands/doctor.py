"""`clickrank doctor`."""

import itertools
from dataclasses import asdict

import typer

from clickrank_app.terminal.options import ConfigFile, Json, Sets, print_json


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(config_file: ConfigFile = None, sets: Sets = None, as_json: Json = False) -> None:
    """Check the installation, and a config's cloud project, and say how to mend them."""
    from clickrank_app.installation.diagnosis import diagnose

    checks, findings = diagnose(), []
    if config_file or sets:  # Without one, `doctor` must work on an installation that cannot load a config.
        from clickrank.config import load_config
        from clickrank_app.installation.cloud import diagnose_cloud

        checks = itertools.chain(checks, diagnose_cloud(load_config(config_file, sets=sets or ())))
    for finding in checks:
        findings.append(finding)
        if not as_json:
            lines = [finding.detail, *(finding.remedy or "").splitlines()]
            print(f"{finding.status:<9}{finding.name:<12}" + f"\n{'':21}".join(lines), flush=True)
    sound = all(finding.status != "fault" for finding in findings)
    if as_json:
        print_json({"ok": sound, "checks": [asdict(finding) for finding in findings]})
    raise typer.Exit(0 if sound else 1)
