"""Lifecycles: ways to make, use and drop an object that break extensions, as the text of plain scripts.

Each is written so that it needs no rare schedule. gilstress tests a script with one round, and a bug report
carries the same script, which then makes many rounds. Only young generations are collected, which is quick.
"""

from __future__ import annotations

import re
import textwrap
from typing import Iterator, NamedTuple

PLAIN_ROUNDS = 500  # without gilstress, where a race needs many rounds to show
HELD = "payload_object"
STANDARD_MODULES = (
    "concurrent.futures",
    "ctypes",
    "gc",
    "io",
    "itertools",
    "random",
    "re",
    "runpy",
    "sys",
    "threading",
    "time",
    "weakref",
)

PAYLOAD = """\
class Payload:
    def __call__(self, *arguments, **keywords):
        pass
"""
# A script gets only the helpers that it mentions.
HELPERS = {
    "Collects": "class Collects(Payload):\n    def __del__(self):\n        gc.collect(1)\n",
    "ReleasesGil": "class ReleasesGil(Payload):\n    def __del__(self):\n        time.sleep(0.001)\n",
    "Payload": PAYLOAD,
    "collect_until": """\
def collect_until(done):
    while not done.wait(0.00005):
        gc.collect(1)
""",
    "reach_through": """\
def reach_through(reference, done):
    while not done.wait(0.00005):
        reached = reference[0]()
        if reached is not None:
            done.wait(0.003)
            repr(reached)
        del reached
        gc.collect(0)
""",
    "on_thread": """\
def on_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()
""",
    "on_native_thread": """\
def on_native_thread(function):
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    start = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: function())
    if libc.pthread_create(ctypes.byref(thread), None, start, None) == 0:
        libc.pthread_join(thread, None)
""",
    "in_daemon": """\
def in_daemon(make):
    def work():
        kept = make()
        started.set()
        for _ in range(100 * ROUNDS):
            make()
        threading.Event().wait()

    started = threading.Event()
    threading.Thread(target=work, daemon=True).start()
    started.wait()
""",
    "SlowExit": """\
class SlowExit:  # gives the daemon thread time to ask for the GIL during finalization
    def __del__(self, sleep=time.sleep):
        sleep(0.05)
""",
}


class Recipe(NamedTuple):
    type_name: str
    source: str  # an expression that makes a new instance
    subclass_arguments: str | None  # None if it cannot be subclassed
    weakly_referable: bool
    holds: list[str]  # statements that leave an instance in `obj`, with the only reference to HELD


class Lifecycle(NamedTuple):
    name: str
    description: str
    body: str


def repeat(*statements: str) -> str:
    return "for _ in range(ROUNDS):\n" + textwrap.indent("\n".join(statements), "    ") + "\n"


def beside(function: str, body: str, arguments: str = "is_done") -> str:
    """The thread is joined, since one that is still at work during the exit can crash CPython 3.12 itself."""
    return (
        "is_done = threading.Event()\n"
        f"companion = threading.Thread(target={function}, args=[{arguments}], daemon=True)\n"
        f"companion.start()\n{body}is_done.set()\ncompanion.join()\n"
    )


def beside_collector(body: str) -> str:
    return beside("collect_until", body)


def control(recipe: Recipe) -> str:
    """No lifecycle at all. If this fails, the fault may lie with what we made up."""
    ways = [f"obj = {recipe.source}", *(hold.replace(HELD, "Payload()") for hold in recipe.holds)]
    return repeat(*(f"{way}\ndel obj" for way in ways))


def while_holding(hold: str) -> Iterator[Lifecycle]:
    yield Lifecycle(
        "finalizer",
        "dropped while it holds an object whose finalizer collects",
        repeat(hold.replace(HELD, "Collects()"), "del obj"),
    )
    yield Lifecycle(
        "finalizer-gil",
        "dropped while it holds an object whose finalizer releases the GIL to a thread that collects",
        beside_collector(repeat(hold.replace(HELD, "ReleasesGil()"), "del obj")),
    )
    yield Lifecycle(
        "own-cycle",
        "collected in a cycle through an object that it holds",
        repeat(f"{HELD} = Payload()", hold, f"{HELD}.owner = obj", f"del obj, {HELD}", "gc.collect(1)"),
    )


def as_subclass(recipe: Recipe) -> Iterator[Lifecycle]:
    name = "Sub" + recipe.type_name.rpartition(".")[2]
    definition = f"class {name}({recipe.type_name}):\n    pass\n\n\n"
    made = f"obj = {name}({recipe.subclass_arguments})"
    yield Lifecycle(
        "subclass",
        "subclassed, then dropped with an attribute that collects, and collected in a cycle",
        definition
        + repeat(made, "obj.attribute = Collects()", made, "obj.attribute = obj", "del obj", "gc.collect(1)"),
    )


def during_life(recipe: Recipe) -> Iterator[Lifecycle]:
    made, boxed = f"obj = {recipe.source}", f"objs = [{recipe.source}]"
    for hold in recipe.holds:
        yield from while_holding(hold)
    if recipe.weakly_referable:
        yield Lifecycle(
            "weakref",
            "dropped while it has a weak reference whose callback collects",
            repeat(
                made,
                "obj_ref = weakref.ref(obj, lambda _: gc.collect(1))",
                "del obj",
                "repr(obj_ref())",
                "del obj_ref",
            ),
        )
    yield Lifecycle(
        "collector",
        "made and dropped while another thread collects",
        beside_collector(repeat(made, "del obj")),
    )
    yield Lifecycle(
        "threshold",
        "made and dropped with a collection at every chance",
        "usual_threshold = gc.get_threshold()\ngc.set_threshold(1, 10, 1000000)\n"
        + repeat(made, "del obj")
        + "gc.set_threshold(*usual_threshold)\n",
    )
    yield Lifecycle(
        "cycle", "collected in a cycle", repeat(boxed, "objs.append(objs)", "del objs", "gc.collect(1)")
    )
    if recipe.subclass_arguments is not None:
        yield from as_subclass(recipe)
    for name, helper in ("thread", "on_thread"), ("native-thread", "on_native_thread"):
        yield Lifecycle(
            name,
            f"handed to a {name.replace('-', ' ')} and dropped there, and made on one that then ends",
            repeat(
                boxed, f"{helper}(objs.clear)", f"{helper}(lambda: objs.append({recipe.source}))", "del objs"
            ),
        )
    # An instance may die on the other thread here, so the plainer lifecycles for that come first.
    if recipe.weakly_referable:
        yield Lifecycle(
            "reached",
            "dropped while another thread follows a weak reference whose callback releases the GIL",
            "reference = [lambda: None]\n"
            + beside(
                "reach_through",
                repeat(
                    recipe.holds[0].replace(HELD, "ReleasesGil()") if recipe.holds else made,
                    "reference[0] = weakref.ref(obj, lambda _: time.sleep(0.001))",
                    "del obj",
                ),
                "reference, is_done",
            ),
        )


def at_exit(recipe: Recipe) -> Lifecycle:
    return Lifecycle(
        "daemon",
        "in use in a daemon thread when the interpreter exits",
        f"sys.slow_exit = SlowExit()\nin_daemon(lambda: {recipe.source})\n",
    )


class Writer:
    """Puts the imports and the helpers that a body needs before it."""

    def __init__(self, modules: list[str], named: int, folders: list[str], factory: str) -> None:
        """The first `named` modules are the user's. `folders` go on sys.path. `factory` may be empty."""
        self.modules, self.named, self.folders, self.factory = modules, named, folders, factory

    def script(self, title: str, body: str) -> str:
        for name, helper in HELPERS.items():
            if re.search(rf"(?<![\w.]){name}\b", body):
                body = f"{helper}\n\n{body}"
        if "ROUNDS" in body:
            body = f"ROUNDS = int(sys.argv[1]) if sys.argv[1:] else {PLAIN_ROUNDS}\n\n\n{body}"
        set_up = f"sys.path[:0] = {self.folders!a}\n" if self.folders else ""
        for number, name in enumerate(self.modules):
            set_up += f"import {name}\n" if number < self.named or f"{name}." in body else ""
        if self.factory:
            set_up += f"\nfactory = runpy.run_path({self.factory!a})\n# gilstress: snapshot\n"
        used = [name for name in STANDARD_MODULES if re.search(rf"(?<![\w.]){name}\.", set_up + body)]
        return f"# {title}\nimport {', '.join(used)}\n{set_up}\n{body}"
