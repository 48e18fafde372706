"""`clickrank-setup`: installs the pinned dependencies beside a clickrank that came with `--no-deps`.

pip cannot resolve TFX 1.21 on a glibc older than 2.39, and a wheel's metadata cannot depend on glibc.
This runs before any dependency is there, so it and `pins` use the standard library alone.
"""

import argparse
import importlib.metadata
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from clickrank.extras import MODULES
from clickrank_app.installation.pins import PREBUILT, System, dotted, read_pins


def can_compile() -> bool:
    compiler = sysconfig.get_config_var("CXX").split()[0]
    return shutil.which(compiler) is not None and Path(sysconfig.get_path("include"), "Python.h").exists()


def requirements(system: System, *, dev: bool, compiler: bool, extras: Sequence[str] = ()) -> list[str]:
    pins = read_pins(system.pinned_set) | (read_pins("dev") if dev else {}) | ({} if compiler else PREBUILT)
    for extra in extras:
        pins |= read_pins(extra)
    return [f"{name}=={version}" for name, version in pins.items()]


def install(wanted: list[str]) -> None:
    # Not `find_spec`: looking for pip that way breaks setuptools for the rest of the process.
    if not any(importlib.metadata.distributions(name="pip")):
        _run("ensurepip")
    settings = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True)
    if ".index-url=" in settings.stdout or ".no-index=" in settings.stdout:
        # uv is several times faster, but would ignore the index that pip is set to use.
        _run("pip", "install", "--no-deps", *wanted)
        return
    _run("pip", "install", "--quiet", f"uv=={read_pins('dev')['uv']}")
    # Without bytecode, the first import of TFX takes most of a minute.
    _run("uv", "pip", "install", "-q", "--python", sys.executable, "--no-deps", "--compile-bytecode", *wanted)


def _run(module: str, *arguments: str) -> None:
    if subprocess.run([sys.executable, "-P", "-m", module, *arguments]).returncode:
        sys.exit(f"error: {module} failed, as shown above. Mend that, then run clickrank-setup again.")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="clickrank-setup", description="Install clickrank's pinned dependencies into its environment."
    )
    parser.add_argument("--dev", action="store_true", help="add every extra, and the development tools")
    parser.add_argument(
        "--with", dest="extras", action="append", default=[], choices=list(MODULES), help="add an extra"
    )
    arguments = parser.parse_args()
    system = System.current()
    if faults := system.faults():
        sys.exit("error: clickrank cannot run on this system. " + " ".join(faults.values()))
    wanted = requirements(system, dev=arguments.dev, compiler=can_compile(), extras=arguments.extras)
    print(
        f"Installing {len(wanted)} packages for glibc {dotted(system.glibc)} into {sys.prefix}. "
        "This takes a few minutes and 4 GB.",
        file=sys.stderr,
    )
    install(wanted)
    print(f"Installed. Check it with: {Path(sys.executable).with_name('clickrank')} doctor", file=sys.stderr)
