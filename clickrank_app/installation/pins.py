"""The pinned set of dependencies that fits a system."""

import platform
import sys
from dataclasses import dataclass
from pathlib import Path

# A link to the repository's requirements/, which a wheel holds as a copy.
REQUIREMENTS = Path(__file__).parent / "requirements"

PYTHON = (3, 11)
OLDEST_GLIBC = (2, 31)
NEW_GLIBC = (2, 39)
"""From here on, ML Metadata 1.21 and TFDV 1.21 have wheels."""

PREBUILT = {"pyfarmhash": "0.5.1"}
"""TFDV asks for a pyfarmhash that needs a C++ compiler. This one has wheels, and gives the same hashes."""

Version = tuple[int, ...]


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


@dataclass(frozen=True)
class System:
    python: Version
    kernel: str
    machine: str
    glibc: Version
    """Empty where the C library is another one."""

    @classmethod
    def current(cls) -> "System":
        library, version = platform.libc_ver()
        glibc = tuple(int(part) for part in version.split(".")[:2]) if library == "glibc" else ()
        return cls(sys.version_info[:2], platform.system(), platform.machine(), glibc)

    @property
    def pinned_set(self) -> str:
        return "new-glibc" if self.glibc >= NEW_GLIBC else "old-glibc"

    def faults(self) -> dict[str, str]:
        """What keeps clickrank from running here, as a remedy for each of python, platform and glibc."""
        image = "Use the Docker image, or"
        faults = {}
        if self.python != PYTHON:
            faults["python"] = f"Make the environment with Python {dotted(PYTHON)}."
        if (self.kernel, self.machine) != ("Linux", "x86_64"):
            faults["platform"] = f"{image} Linux on x86-64: tfx-bsl has no wheels for Linux on Arm."
        if self.glibc < OLDEST_GLIBC:
            faults["glibc"] = f"{image} a system with glibc {dotted(OLDEST_GLIBC)} or newer."
        return faults


def read_pins(name: str) -> dict[str, str]:
    """The version of each package in requirements/`name`.txt."""
    lines = (REQUIREMENTS / f"{name}.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))
