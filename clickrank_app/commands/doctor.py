"""`clickrank doctor`."""

from dataclasses import asdict

import typer

from clickrank_app.terminal.options import Json, print_json


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(as_json: Json = False) -> None:
    """Check the installation and say how to mend it."""
    from clickrank_app.installation.diagnosis import diagnose

    findings = []
    for finding in diagnose():
        findings.append(finding)
        if not as_json:
            lines = [finding.detail, *(finding.remedy or "").splitlines()]
            print(f"{finding.status:<9}{finding.name:<12}" + f"\n{'':21}".join(lines), flush=True)
    sound = all(finding.status != "fault" for finding in findings)
    if as_json:
        print_json({"ok": sound, "checks": [asdict(finding) for finding in findings]})
    raise typer.Exit(0 if sound else 1)
