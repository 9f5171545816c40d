"""The contenders: one line each. A peer's `driver` is a module in inside/."""

from __future__ import annotations

from dataclasses import dataclass

from .obstacles import ANY_TRACER, OBSTACLES, ONE_PROCESS, PYTHON_ONLY, USER_CODE_ONLY, Obstacle

OURS = "gilstress"


@dataclass(frozen=True)
class Package:
    requirements: tuple[str, ...]
    oldest_python: tuple[int, int]
    launcher: str | None = None  # its own command, under which Python must run
    no_wheel_for: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contender:
    name: str
    driver: str | None = None  # None for gilstress
    strategy: str | None = None
    trials: int = 3
    mode: str | None = None  # gilstress's, if not the default
    release: str | None = None  # the commit of an earlier gilstress
    package: Package | None = None
    stopped_by: frozenset[Obstacle] = frozenset()
    restarts: bool = False  # each run is a new process
    debug_malloc: bool = False

    def cannot_express(self, program: str) -> str | None:
        obstacle = OBSTACLES.get(program)
        return obstacle.value if obstacle and obstacle in self.stopped_by else None


RUN_PARALLEL = Package(("pytest-run-parallel==0.10.0", "pytest>=8"), (3, 10))
FRONTRUN = Package(("frontrun==0.7.0",), (3, 10), launcher="frontrun", no_wheel_for=("3.13.0t",))
INTERLEAVE = Package(("interleave-test==0.1.0",), (3, 12))

CONTENDERS = [
    Contender(OURS, trials=10),
    Contender("rerun", "once", restarts=True),
    Contender("knobs", "once", "knobs", restarts=True, debug_malloc=True),
    Contender("loop", "loop", stopped_by=ONE_PROCESS, debug_malloc=True),
    Contender("run-parallel", "on_pytest", package=RUN_PARALLEL, stopped_by=ONE_PROCESS),
    Contender("frontrun-dpor", "on_frontrun", "dpor", package=FRONTRUN, stopped_by=PYTHON_ONLY),
    Contender("frontrun-random", "on_frontrun", "random", package=FRONTRUN, stopped_by=ANY_TRACER),
    Contender("interleave-random", "on_interleave", "random", package=INTERLEAVE, stopped_by=USER_CODE_ONLY),
    Contender("interleave-pct", "on_interleave", "pct", package=INTERLEAVE, stopped_by=USER_CODE_ONLY),
    Contender(f"{OURS}-b38dd2b", release="b38dd2b"),
    Contender(f"{OURS}-starve", strategy="starve"),
    Contender(f"{OURS}-pos", strategy="pos"),
    Contender(f"{OURS}-pct", strategy="pct"),
    Contender(f"{OURS}-rare", strategy="rare"),
    Contender(f"{OURS}-random", strategy="random"),
    Contender(f"{OURS}-chaos", mode="chaos"),
]


def is_ours(name: str) -> bool:
    return name.split("-")[0] == OURS
