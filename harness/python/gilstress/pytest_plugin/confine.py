"""The inner pytest gets the user's own arguments and configuration, since fixtures may depend on any of them.
This module undoes the options that share out tests, write reports, or get between the test and gilstress.
"""

from __future__ import annotations

import os
from typing import Any, Generator

import pytest

from . import settings
from .request import MODULE

# By the names that argparse gives them. Those of plugins that are not installed do no harm.
OPTIONS: dict[str, Any] = {
    # These select by what the outer pytest remembers, or share the tests out.
    **dict.fromkeys(("lf", "failedfirst", "newfirst", "stepwise", "stepwise_skip", "pyargs"), False),
    **dict.fromkeys(("splits", "group", "numprocesses"), None),
    "dist": "no",
    "tx": [],
    # The outer pytest's files are its own.
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir", "pastebin"), None),
    **dict.fromkeys(("basetemp", "log_file", "log_cli_level"), None),
    **dict.fromkeys(("json_report", "cacheclear"), False),
    # The command captures output, and nobody is there to debug.
    **dict.fromkeys(("usepdb", "trace", "setupshow"), False),
    "capture": "no",
    "verbose": -1,
    "tbstyle": "native",
    "color": "no",
    # A trace function changes where threads can switch.
    "cov_source": [],
}

PLUGINS = (
    *(MODULE, "gilstress"),
    *("rerunfailures", "faulthandler"),  # they hold descriptors that prevent a fork
    *("threadexception", "unraisableexception"),  # they would take what gilstress is to see
)


def ini() -> dict[str, str]:
    return {
        "log_file": "",
        "log_cli": "false",
        "cache_dir": os.path.join(os.environ["TMPDIR"], "pytest-cache"),
    }


def arguments(given: tuple[str, ...]) -> list[str]:
    end = given.index("--") if "--" in given else len(given)
    return [*given[:end], *(f"--override-ini={name}={value}" for name, value in ini().items()), *given[end:]]


def apply(config: pytest.Config) -> None:
    """Between parsing and pytest_configure."""
    vars(config.option).update(OPTIONS)
    for plugin in filter(None, map(config.pluginmanager.get_plugin, PLUGINS)):
        config.pluginmanager.unregister(plugin)
    settings.add_markers(config)
    config.addinivalue_line("markers", "flaky: of pytest-rerunfailures")


class Early:
    """For the plugins that act before parsing has ended."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, Any, None]:
        vars(early_config.known_args_namespace).update(OPTIONS)
        yield
        # Where the plugin that has one of these is turned off, --strict-config would refuse it.
        parser: Any = early_config._parser
        for name in ini().keys() - parser._inidict.keys():
            parser.addini(name, "set by gilstress")

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """A timer would turn a deadlock into a timeout with no story."""
        return True
