"""The pytest plugin. docs/pytest.md is its manual.

The user's pytest is the *outer* one. For each stressed test it runs the command on an *inner* pytest
of that one test, which sets up the fixtures and takes the snapshot; a run is the body and the teardown.

    outer   settings, outer, search, pinned, command, summary, callbacks
    inner   __main__, confine, inner, effects
    both    request (what they tell each other), threads

The inner pytest finds this module imported already, hence PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

import pytest

from . import callbacks, settings


def pytest_addoption(parser: pytest.Parser) -> None:
    callbacks.load()  # This is the first hook, and comes before any conftest file is imported.
    settings.add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    from .outer import Outer
    from .summary import Summary

    config.pluginmanager.register(Outer(config), "gilstress-outer")
    config.pluginmanager.register(Summary(config), "gilstress-summary")
    settings.add_markers(config)
