"""Four folders make one import name, which setuptools cannot discover from pyproject.toml alone."""

from setuptools import find_namespace_packages, setup

FOLDERS = ("cli", "components", "config")

found = find_namespace_packages(
    include=[pattern for folder in FOLDERS for pattern in (folder, f"{folder}.*")], exclude=["*__pycache__*"]
)
setup(
    packages=["gpuyard", *(f"gpuyard.{package}" for package in found)],
    package_dir={"gpuyard": "package", **{f"gpuyard.{folder}": folder for folder in FOLDERS}},
    package_data={"": ["*"]},
)
