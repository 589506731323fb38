"""Finds the packages. Four lie beside `src`. The links to them there serve the checkers; a clone may lack them."""

from setuptools import find_packages, setup

BESIDE = ("metamodels", "grammars", "transforms", "generators")

setup(
    package_dir={"": "src", **{f"mm2nn.{name}": name for name in BESIDE}},
    packages=sorted(
        {*find_packages("src"), *(f"mm2nn.{name}" for name in find_packages(include=[f"{one}*" for one in BESIDE]))}
    ),
)
