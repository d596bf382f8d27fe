"""The package definition. Tool settings are in pyproject.toml."""

import re
from pathlib import Path

from setuptools import find_packages, setup

SOURCE = (Path(__file__).parent / "minigcn" / "__init__.py").read_text(encoding="utf-8")

setup(
    name="minigcn",
    version=re.search('__version__ = "(.*)"', SOURCE)[1],
    description="Graph convolutional networks that learn their graph, by hand in NumPy",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    packages=find_packages(include=["minigcn", "minigcn.*"]),
    package_data={"minigcn": ["py.typed"]},
    python_requires=">=3.11",
    install_requires=[
        "numpy>=2.1",
        "scipy>=1.14",
        "matplotlib>=3.10.7",
        "pillow>=10",
        "tqdm>=4.66",
        "joblib>=1.5",
        "threadpoolctl>=3.5",
        "array-api-compat>=1.12",
        "pandas>=2.2",
        "openpyxl>=3.1",
    ],
    extras_require={
        "test": [
            "pytest>=8",
            "pytest-xdist>=3.5",
            "hypothesis>=6.100",
            "array-api-strict>=2.4",
            "jupytext>=1.16",
            "scikit-learn>=1.6",
            "networkx>=3.2",
        ],
        "tutorials": ["jupytext>=1.16", "hypothesis>=6.100", "networkx>=3.2", "notebook>=7"],
        "docs": [
            "sphinx>=8.1",
            "myst-parser>=4",
            "furo>=2024.8",
            "sphinx-mathjax-offline==0.0.2",
            "jupytext>=1.16",
            "networkx>=3.2",
        ],
        "dev": ["ruff", "mypy"],
        "bench": ["torch", "torch-geometric", "jax"],
        "dask": ["dask[distributed]"],
        "cuda12": ["cupy-cuda12x[ctk]>=14"],
        "cuda13": ["cupy-cuda13x[ctk]>=14"],
    },
    entry_points={"console_scripts": ["minigcn = minigcn.cli:main"]},
)
