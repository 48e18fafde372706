"""The checks of `clickrank doctor`."""

import importlib.util
import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import clickrank
from clickrank import extras
from clickrank.user_code.sources import OWN_PACKAGES
from clickrank_app.installation.pins import NEW_GLIBC, PREBUILT, System, dotted, read_pins

ROOT = Path(clickrank.__file__).resolve().parents[1]
GLIBC_BOUND = ("ml-metadata", "tensorflow-data-validation")
REINSTALL = f"Run: {shlex.quote(str(Path(sys.executable).with_name('clickrank-setup')))}"
PROBE_SECONDS = 300


@dataclass(frozen=True)
class Diagnosis:
    name: str
    status: Literal["ok", "warning", "fault"]
    detail: str
    remedy: str | None = None


def diagnose() -> Iterator[Diagnosis]:
    """The quick checks come first."""
    system = System.current()
    installed: dict[str, str] = {
        # Of two copies of a package, the one earlier on the path is in use.
        canonicalize_name(found.name or ""): found.version
        for found in reversed(list(metadata.distributions()))
    }
    yield from check_system(system, installed)
    yield check_versions(system, installed, metadata.requires("clickrank") or [])
    yield check_extras(installed)
    yield check_bytecode()
    yield check_shadowing()
    yield from check_frameworks()


def check_system(system: System, installed: dict[str, str]) -> Iterator[Diagnosis]:
    faults = system.faults()
    details = {
        "python": dotted(system.python),
        "platform": f"{system.kernel} on {system.machine}",
        "glibc": dotted(system.glibc) or "not the C library here",
    }
    newest = read_pins("new-glibc")
    too_new = [f"{name} {newest[name]}" for name in GLIBC_BOUND if installed.get(name) == newest[name]]
    if too_new and system.glibc < NEW_GLIBC:
        details["glibc"] += f", but {dotted(NEW_GLIBC)} is needed by {_some(too_new)}"
        faults.setdefault("glibc", REINSTALL)
    for name, detail in details.items():
        yield Diagnosis(name, "fault" if name in faults else "ok", detail, faults.get(name))


def check_versions(system: System, installed: dict[str, str], required: list[str]) -> Diagnosis:
    unmet = [
        f"{need.name} is {installed.get(need.name, 'missing')} (needs {need.specifier or 'any version'})"
        for need in map(Requirement, required)
        if not need.marker and not (need.name in installed and installed[need.name] in need.specifier)
    ]
    if unmet:
        return Diagnosis("versions", "fault", _some(unmet), REINSTALL)
    pins = read_pins(system.pinned_set)
    moved = [
        f"{name} is {installed.get(name, 'missing')} (tested with {version})"
        for name, version in pins.items()
        if installed.get(name) not in (version, PREBUILT.get(name, version))
    ]
    if moved:
        return Diagnosis("versions", "warning", _some(moved), REINSTALL)
    main = f"TFX {pins['tfx']}, TensorFlow {pins['tensorflow']}, ML Metadata {pins['ml-metadata']}"
    return Diagnosis("versions", "ok", f"all {len(pins)} as pinned: {main}")


def check_extras(installed: dict[str, str]) -> Diagnosis:
    present = [name for name in extras.MODULES if extras.is_installed(name)]
    if moved := [name for name in present if not read_pins(name).items() <= installed.items()]:
        remedy = f"Run: clickrank-setup --with {moved[0]}"
        return Diagnosis("extras", "warning", f"{', '.join(moved)}: not as pinned", remedy)
    absent = [name for name in extras.MODULES if name not in present]
    more = f"; `clickrank-setup --with NAME` adds {', '.join(absent)}" * bool(absent)
    return Diagnosis("extras", "ok", (", ".join(present) or "none") + more)


def check_bytecode() -> Diagnosis:
    specs = [importlib.util.find_spec(name) for name in ("tensorflow", "tfx", "apache_beam")]
    folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    # A first import compiles only the files that it loads, so `__init__.py` alone would tell nothing.
    sources = [str(source) for folder in folders for source in folder.glob("*/*.py")]
    if sum(Path(importlib.util.cache_from_source(source)).exists() for source in sources) >= 0.9 * len(
        sources
    ):
        return Diagnosis("bytecode", "ok", "compiled")
    command = shlex.join([sys.executable, "-m", "compileall", "-qq", "-j0", str(folders[0].parent)])
    return Diagnosis("bytecode", "warning", "not compiled, so imports can take a minute", f"Run: {command}")


def check_shadowing() -> Diagnosis:
    owners = metadata.packages_distributions()
    for name in OWN_PACKAGES:
        spec = importlib.util.find_spec(name)
        if spec is None:
            return Diagnosis(
                "shadowing", "fault", f"clickrank's `{name}` is missing", "Install clickrank again."
            )
        if spec.origin is None or Path(spec.origin).resolve().parent != ROOT / name:
            detail = f"`{name}` comes from {spec.origin or 'a folder'} and not from {ROOT}"
            return Diagnosis("shadowing", "fault", detail, "Take its folder off PYTHONPATH, or rename it.")
        if others := sorted(set(owners.get(name, ())) - {"clickrank"}):
            detail = f"`{name}` is also installed by {_some(others)}"
            return Diagnosis("shadowing", "fault", detail, "Install clickrank in an environment of its own.")
    own = [
        f"`{name}`"
        for name in OWN_PACKAGES
        if Path(name, "__init__.py").exists() or Path(f"{name}.py").exists()
    ]
    if own and Path.cwd().resolve() != ROOT:
        detail = f"this folder has its own {', '.join(own)}, which a Python script here would import first"
        return Diagnosis(
            "shadowing", "warning", detail, "Start such scripts with `python -P`. The command is safe."
        )
    return Diagnosis("shadowing", "ok", "no other package takes clickrank's names")


def check_frameworks() -> Iterator[Diagnosis]:
    command = [sys.executable, "-P", "-m", "clickrank_app.installation.probe"]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        remedy = "Check that the machine has memory and CPU to spare."
        yield Diagnosis("frameworks", "fault", f"did not load in {PROBE_SECONDS} s", remedy)
        return
    if done.returncode:
        last_words = done.stderr.strip().splitlines()[-1:] if done.returncode > 0 else []
        detail = last_words[0] if last_words else f"the process died with status {done.returncode}"
        yield Diagnosis(
            "frameworks", "fault", detail, f"{REINSTALL}\nFor the whole error: {shlex.join(command)}"
        )
        return
    yield Diagnosis("frameworks", "ok", "TensorFlow, TFRS and TFX load, and ML Metadata writes and reads")
    keras = json.loads(done.stdout.splitlines()[-1])["keras"]
    if keras == "tf_keras":
        yield Diagnosis("keras", "ok", "Keras 2")
    else:
        yield Diagnosis("keras", "fault", f"tf.keras comes from {keras}, and TFRS needs Keras 2", REINSTALL)


def _some(items: list[str], shown: int = 5) -> str:
    return ", ".join(items[:shown]) + (f" and {len(items) - shown} more" if len(items) > shown else "")
