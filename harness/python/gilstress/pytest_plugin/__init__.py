"""The pytest plugin. docs/pytest.md is its manual.

The user's pytest is the *outer* one. It runs the command on an *inner* pytest, in one of two ways.

A marked test has a search of its own, in an inner pytest of that one test. It sets up the fixtures and takes
the snapshot; a run is the body and the teardown.

    outer   outer, search, subject, pinned
    inner   __main__, confine, inner, effects

The other tests of `pytest --stress` run plainly, and those that have something to search then share one
budget and one inner pytest. A failure there is handed to a search of the first kind.

    plain run   triage, signs, guard, stuck, journal
    search      suite, holding, lanes, budget, turn, series
    inner       template

Both ways use settings, command, request (what the two pytests tell each other), threads, telling, summary and
callbacks. The inner pytest finds this module imported already, hence PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

import sys
from typing import Any, Generator

import pytest

from .. import active
from . import callbacks, settings


def pytest_addoption(parser: pytest.Parser) -> None:
    callbacks.load()  # This is the first hook, and comes before any conftest file is imported.
    settings.add_options(parser)


def command_for_suite(options: Any) -> str | None:
    """None if no suite is to be searched, or none can be. In that case each test says why for itself."""
    if not settings.searches_suite(options) or active() or sys.version_info < (3, 8):
        return None
    from . import command

    try:
        return None if command.why_unsupported() else command.find()
    except command.CannotTest:
        return None


def start_guard(options: Any) -> None:
    if command_for_suite(options):
        from . import guard

        guard.start(options.stress_timeout)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    start_guard(early_config.known_args_namespace)
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    start_guard(config.option)  # for a plugin that a conftest file has loaded, too late for the hook above


def pytest_configure(config: pytest.Config) -> None:
    from .outer import Outer
    from .summary import Summary

    program = command_for_suite(config.option)
    outer = Outer(config, has_suite=bool(program))
    config.pluginmanager.register(outer, "gilstress-outer")
    config.pluginmanager.register(Summary(config), "gilstress-summary")
    settings.add_markers(config)
    if program:
        from .suite import Suite
        from .triage import Triage

        given = settings.of_options(config.option)
        config.pluginmanager.register(Triage(config, given, outer.is_in_suite), "gilstress-triage")
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(Suite(config, given, program), "gilstress-suite")
