from setuptools import find_packages, setup

setup(
    name="clickrank",
    version="1.0.0",
    packages=find_packages(exclude=["tests*", "benchmarks*"]),
    entry_points={"console_scripts": ["clickrank = clickrank_app.cli:main"]},
)
