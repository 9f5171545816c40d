"""Finds ways to make an instance of each type, and ways to have that instance hold another object."""

from __future__ import annotations

import gc
import inspect
import itertools
import time
import weakref
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Callable, Iterator, NamedTuple

from .arguments import TEXT, argument_lists, signatures, values_for
from .catalogue import Catalogue, is_name
from .caution import is_risky, is_risky_parameter
from .climbing import WANTS_MORE, climb
from .lifecycles import HELD, PAYLOAD, Recipe
from .probe import STRIKES_FOR_A_HANG, Clock, Prober, Task

ROUNDS = 3  # an instance from one round is an argument and a receiver in the next
# The limits below trade instances found for the time that an audit takes.
SEARCH_SECONDS = 60
GRACE_SECONDS = 20  # more, to examine what has been found by then
MOST_HELPERS = 8  # instances of the package's Python classes, which are offered as arguments
MOST_ARGUMENTS = 8  # of a constructor
MOST_FUNCTION_ARGUMENTS = 3  # of a function or a static method
CONSTRUCTOR_RESULTS = 2  # working calls to find, in case the first is no sound recipe
MOST_CANDIDATES = 3  # of each type in a round
MOST_HOLDS = 3  # ways in which one instance holds another object
SLOWEST_RECIPE = 0.1  # seconds of processor time
STATIC_KINDS = ("staticmethod", "classmethod", "builtin", "nb_func")  # how their types' names begin
WRAPPINGS = ("{}", "[{}]", f"{{{{{TEXT}: {{}}}}}}")


class Call(NamedTuple):
    callee: str
    arguments: tuple[str, ...] | None = None  # None: `callee` is the whole expression

    def __str__(self) -> str:
        return self.callee if self.arguments is None else f"{self.callee}({', '.join(self.arguments)})"


@dataclass
class Subject:
    """A type, and what is known of it."""

    recipes: list[Recipe] = field(default_factory=list)
    call: Call = Call("")  # that of the first recipe
    obstacle: str = ""  # why its constructor gave no recipe
    constructed: bool = False


def public_members(kind: type) -> list[str]:
    return [name for name in dir(kind) if is_name(name) and name[0] != "_" and not is_risky(name)]


class Search:
    """Methods that evaluate the module's code run only in a prober's children."""

    def __init__(self, catalogue: Catalogue, namespace: dict[str, Any], prober: Prober) -> None:
        self.catalogue, self.namespace, self.prober = catalogue, namespace, prober
        self.subjects = {path: Subject() for path in catalogue.types}
        self.instances = dict(catalogue.constants)  # usable as arguments: each expression's short type name
        self.found: list[str] = []  # types, each after those that it is made from
        self.exhausted: set[str] = set()  # callees that have given their result, hung, or crashed often
        self.tried: dict[str, set[str]] = {}  # for each other callee, the instances that it was offered
        self.deadline = Clock.now() + SEARCH_SECONDS

    def evaluate(self, source: object) -> Any:
        return eval(str(source), self.namespace)

    def calls(self, callee: str, function: object, most: int) -> Iterator[Call]:
        new = self.instances.keys() - self.tried.get(callee, ())
        for values in argument_lists(function, callee.rpartition(".")[2], self.instances, most):
            if callee not in self.tried or not new.isdisjoint(values):
                yield Call(callee, values)

    def identify(self, call: Call) -> tuple[str | None, Call]:
        return self.catalogue.name_of(type(self.evaluate(call))), call

    def construct(self, call: Call) -> tuple[str | None, Call] | None:
        result = self.identify(call)
        return result if result[0] == call.callee else None

    def member_tasks(self, source: str, kind: type, is_instance: bool) -> Iterator[tuple[str, Task]]:
        for name in public_members(kind):
            member, path = inspect.getattr_static(kind, name, None), f"{source}.{name}"
            is_static = type(member).__name__.startswith(STATIC_KINDS)
            if is_static != is_instance and (is_static or callable(member)):
                most = MOST_FUNCTION_ARGUMENTS if is_static else 1
                attempts = partial(self.calls, path, getattr(kind, name, None), most)
                yield path, Task(attempts, self.identify)
            elif is_instance and inspect.isdatadescriptor(member):
                yield path, Task(partial(list, [Call(path)]), self.identify)

    def explore(self, receivers: list[str]) -> list[tuple[str, Call]]:
        """One round of calls. Those of constructors come first."""
        constructors: dict[str, Task] = {}
        others: dict[str, Task] = {}
        for path, kind in self.catalogue.types.items():
            if is_risky(kind.__name__) or is_risky(path.rpartition(".")[2]):
                self.subjects[path].obstacle = "passed over because of its name"
            elif not self.subjects[path].constructed:
                constructors[path] = Task(
                    partial(self.calls, path, kind, MOST_ARGUMENTS), self.construct, CONSTRUCTOR_RESULTS
                )
                others.update(self.member_tasks(path, kind, False))
        for path, function in self.catalogue.functions.items():
            if not is_risky(path.rpartition(".")[2]):
                others[path] = Task(
                    partial(self.calls, path, function, MOST_FUNCTION_ARGUMENTS), self.identify
                )
        for name in receivers:
            source = self.subjects[name].recipes[0].source
            others[f"iter({source})"] = Task(partial(list, [Call(f"iter({source})")]), self.identify)
            others.update(self.member_tasks(source, self.catalogue.types.get(name, object), True))
        tasks = {
            path: task for path, task in {**constructors, **others}.items() if path not in self.exhausted
        }
        self.prober.run(list(tasks.values()), self.deadline)
        self.exhausted.update(
            path for path, task in tasks.items() if task.results or task.strikes >= STRIKES_FOR_A_HANG
        )
        self.tried.update(dict.fromkeys(tasks, set(self.instances)))
        for path, task in constructors.items():
            self.subjects[path].obstacle = task.accident or self.subjects[path].obstacle or task.error
        return [(name, Call(*call)) for task in tasks.values() for name, call in task.results if name]

    def examine(self, name: str, call: Call, trusted: bool) -> bool:
        """Raises unless the call, in a process that has done nothing else, makes a new instance each time."""
        first = self.evaluate(call)
        start = time.process_time()
        second = self.evaluate(call)
        if not trusted and time.process_time() - start > SLOWEST_RECIPE:
            raise ValueError(f"{call} is too slow")
        if first is second or not (trusted or self.catalogue.name_of(type(first)) == name):
            raise ValueError(f"{call} makes no new instance")
        del first, second
        gc.collect(1)
        return True

    def weak_reference(self, call: Call) -> bool:
        return bool(weakref.ref(self.evaluate(call)))

    def subclass(self, call: Call) -> bool | None:
        subclass = type("Subclass", (self.evaluate(call.callee),), {})
        instance = eval(str(call._replace(callee="_")), {**self.namespace, "_": subclass})
        instance.attribute = None
        return type(instance) is subclass or None

    def hold_attempts(self, name: str, call: Call) -> Iterator[str]:
        made, kind = f"obj = {call}\n", self.catalogue.types.get(name, object)
        yield f"{made}obj.attribute = {HELD}"
        if call.arguments is not None and not call.callee.startswith("factory["):
            overloads = signatures(self.evaluate(call.callee), call.callee.rpartition(".")[2])
            for place, wrapping in itertools.product(range(len(call.arguments) + 1), WRAPPINGS):
                if all(values_for(each, {}) for overload in overloads for each in overload[place:][:1]):
                    values = (*call.arguments[:place], wrapping.format(HELD), *call.arguments[place + 1 :])
                    yield f"obj = {Call(call.callee, values)}"
        yield f"{made}obj[{TEXT}] = {HELD}"
        for member in public_members(kind):
            if not inspect.isdatadescriptor(inspect.getattr_static(kind, member, None)):
                yield f"{made}obj.{member}({HELD})"
            elif not is_risky_parameter(member):
                yield f"{made}obj.{member} = {HELD}"

    def holds(self, statements: str) -> str | None:
        """The statements, if they leave a payload that lives exactly as long as the instance."""
        scope = dict(self.namespace)
        exec(f"{PAYLOAD}\n{HELD} = Payload()\n{statements}", scope)
        payload = weakref.ref(scope.pop(HELD))
        kept = payload() is not None
        del scope["obj"]
        return statements if kept and payload() is None else None

    def adopt(self, name: str, call: Call, checker: Prober) -> Task:
        """Makes a recipe of the call if it is sound. The task tells what was wrong if it is not."""
        only: Callable[[], list[Call]] = partial(list, [call])
        check = Task(only, lambda call: self.examine(name, call, checker.trusted))
        is_constructor = call.callee == name
        weak, subclass = (
            Task(only, self.weak_reference),
            Task(only if is_constructor else list, self.subclass),
        )
        checker.run([check, weak, subclass])
        subject = self.subjects.setdefault(name, Subject()) if check.results else self.subjects.get(name)
        if subject and check.results:
            holds = Task(partial(self.hold_attempts, name, call), self.holds, MOST_HOLDS)
            self.prober.run([holds], self.deadline)
            # An accident in a trial of the subclass or the weak reference is for the campaign to explain.
            subclassed = ", ".join(call.arguments or ()) if subclass.results or subclass.accident else None
            weakly = bool(weak.results or weak.accident)
            subject.recipes.append(Recipe(name, str(call), subclassed, weakly, holds.results))
            subject.constructed |= is_constructor
            if name not in self.found:
                subject.call = call
                self.found.append(name)
                self.instances[str(call)] = name.rpartition(".")[2]
        elif subject:
            subject.obstacle = check.accident or check.error.partition("ValueError: ")[2] or check.error
        return check

    def find_helpers(self) -> None:
        """A native type often wants an instance of one of its package's Python classes."""
        tasks = {
            path: Task(partial(list, [f"{path}()"]), lambda call: bool([self.evaluate(call)]))
            for path in self.catalogue.classes
            if not is_risky(path.rpartition(".")[2])
        }
        self.prober.run(list(tasks.values()), self.deadline)
        for path in [path for path, task in tasks.items() if task.results][:MOST_HELPERS]:
            self.instances[f"{path}()"] = path.rpartition(".")[2]

    def climb_to(self, path: str) -> tuple[str, ...] | None:
        return climb(lambda arguments: self.evaluate(Call(path, arguments)), self.instances)

    def follow_errors(self) -> None:
        """For the constructors that want more arguments than can be tried in all combinations."""
        tasks = {
            path: Task(partial(list, [path]), self.climb_to)
            for path in self.catalogue.types
            if not self.subjects[path].recipes and WANTS_MORE.search(self.subjects[path].obstacle)
        }
        self.prober.run(list(tasks.values()), self.deadline)
        for path, task in tasks.items():
            for arguments in task.results:
                self.adopt(path, Call(path, tuple(arguments)), self.prober)

    def run(self) -> None:
        self.find_helpers()
        self.explore_in_rounds()
        self.follow_errors()

    def explore_in_rounds(self) -> None:
        explored = 0
        for round_number in range(ROUNDS):
            receivers, explored = self.found[explored:], len(self.found)
            if round_number and not receivers:
                return
            tried: dict[str, int] = {}
            for name, call in self.explore(receivers):
                subject = self.subjects.get(name, Subject())
                is_needed = not subject.recipes or (call.callee == name and not subject.constructed)
                if (
                    is_needed
                    and tried.get(name, 0) < MOST_CANDIDATES
                    and Clock.now() < self.deadline + GRACE_SECONDS
                ):
                    tried[name] = tried.get(name, 0) + 1
                    self.adopt(name, call, self.prober)
