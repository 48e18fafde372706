"""The package and what it depends on. `make pins` turns these ranges into requirements/*.txt."""

import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
PACKAGES = [
    "clickrank",
    "clickrank_app",
    "components",
    "pipeline",
    "clickrank_steps",
    "trainer",
    "transforms",
]
DATA_FILES = ["*.yaml", "*.html", "*.css", "py.typed"]

RUNTIME = [
    "aiohttp>=3.10",
    "apache-beam[gcp]>=2.78,<3",
    "croniter>=8",
    "deltalake>=1.7,<2",
    "filelock>=3.13",
    "google-api-core>=2.20,<3",
    "google-auth>=2.30,<3",
    "google-cloud-aiplatform>=1.165,<2",
    "google-cloud-bigquery>=3.25,<4",
    "google-cloud-bigquery-storage>=2.25,<3",
    "fsspec",
    "gcsfs",
    "grpcio>=1.60",
    "jinja2>=3.1,<4",
    "kfp>=2.16,<3",
    "leather>=0.4",
    "markupsafe>=2.1",
    "numba>=0.64",
    "numpy>=2,<3",
    "optuna>=5,<6",
    "packaging>=22",
    "pandas>=2,<3",
    "prometheus-client>=0.20",
    "protobuf>=6.31.1,<7",
    "psutil>=5.9",
    "pyarrow>=18,<19",
    "pydantic>=2.9,<3",
    "pyfarmhash>=0.3",
    "pyyaml>=6,<7",
    "redis>=5",
    "requests>=2.32,<3",
    "rich>=13",
    "ruamel-yaml>=0.18",
    "scipy>=1.13,<2",
    "tenacity>=8.2",
    "tensorboard>=2.20",  # tf.summary needs it, and TensorFlow does not bring it.
    "tensorflow~=2.21.0",
    "tensorflow-recommenders~=0.7.7",
    "tensorflow-serving-api>=2.19",
    "tensorflow-transform~=1.21.0",
    "tf-keras~=2.21.0",
    "tfx~=1.21.0",
    "typer>=0.15",
    "zstandard>=0.22",
]

EXTRAS = {
    "s3": ["s3fs"],
    "dask": ["distributed"],
    "kubeflow": ["kfp-kubernetes"],
    "mlflow": ["mlflow-skinny>=3"],
}
DEVELOPMENT = [
    "httpx",
    "hypothesis",
    "import-linter",
    "lightgbm",
    "vowpalwabbit",
    "mypy",
    "pytest",
    "pytest-xdist",
    "ruff",
    "scikit-learn",
    "types-pyyaml",
    "uv",
]

setup(
    name="clickrank",
    version=re.findall(r'^__version__ = "(.+)"', (ROOT / "clickrank/__init__.py").read_text(), re.M)[0],
    description="A TFX pipeline that turns click logs into a served CTR model and retrains it daily.",
    # The releases of ML Metadata and TFDV that run on an older glibc have no wheels past 3.11.
    python_requires=">=3.11,<3.12",
    packages=find_packages(include=[pattern for name in PACKAGES for pattern in (name, f"{name}.*")]),
    package_data={
        **{name: [f"**/{pattern}" for pattern in DATA_FILES] for name in PACKAGES},
        "clickrank_app.installation": ["requirements/*.txt"],
    },
    install_requires=RUNTIME,
    extras_require={**EXTRAS, "dev": DEVELOPMENT + [name for names in EXTRAS.values() for name in names]},
    entry_points={
        "console_scripts": [
            "clickrank = clickrank_app.cli:main",
            "clickrank-setup = clickrank_app.installation.installer:main",
        ]
    },
)
