"""Works out which attributes, globals and items Python code uses, in a shadowed run.

No interface gives the interpreter's value stack, so each frame has a shadow of its top. An instruction that
we do not know puts UNKNOWN there, and a use of an unknown object is not recorded. Each operation runs just
before its instruction, so the shadow lets go of an object before the interpreter does. For the same reason
it lets go of all that a frame holds when that frame's events stop coming. Otherwise an object would live too
long, and its finalizer would then run in here, outside the scheduler's control.
"""

from __future__ import annotations

from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType

from . import things
from .instructions import translate
from .tasks import Tasks
from .things import CALL, ITERATE, MISSING, READ, TEST, UNKNOWN, WHOLE, WRITE, is_a

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Tuple

    # A value, and what the program has just called it.
    Slot = Tuple[Any, str]

SKIPS, ENTERS, RAISES, RETURNS, STEPS = -1, 0, 1, 3, 7  # as in runtime/cpython/shadow.c
NOTHING: Slot = (UNKNOWN, "")
NULL: Slot = (UNKNOWN, "null")

# Methods of the built-in containers. All others change their container.
VIEWS = frozenset({"keys", "values", "items", "__iter__"})
READERS = frozenset("get copy index count __getitem__ __contains__ __len__ __reversed__ union".split())
KEYED = frozenset("get pop setdefault move_to_end __getitem__ __setitem__ __delitem__ __contains__".split())
# Built-in functions that read the whole of their first argument, and those that also stand for it in a loop.
READS_ALL = frozenset(map(id, (len, list, tuple, dict, set, sorted, sum, min, max, any, all, bool)))
ITERATES = frozenset(map(id, (iter, enumerate, reversed, zip)))


class Method:
    """What the load of a method gives."""

    def __init__(self, receiver: Slot, name: str, function: object) -> None:
        self.receiver, self.name, self.function = receiver, name, function


class View:
    """An iterator or a view of a container, which it does not keep alive."""

    def __init__(self, identity: int, name: str) -> None:
        self.identity, self.name = identity, name


class Frame:
    def __init__(self) -> None:
        self.stack: list[Slot] = []
        self.loops: dict[int | None, View] = {}
        self.awaited: object = None  # the code whose result belongs on top of the stack
        self.item: tuple[int, object, object, str] | None = None  # that the last instruction uses
        self.read_back: Callable[[], object] | None = None  # gives what the last instruction has written


class Shadow:
    """The methods from replace() on are the operations that instructions.py names."""

    def __init__(
        self, log: Callable[..., None], amend: Callable[[str], None], withdraw: Callable[[], None]
    ) -> None:
        self.log, self.amend, self.withdraw = log, amend, withdraw
        self.tables: dict[int, tuple[object, Any]] = {}
        self.frames: dict[int, Frame] = {}
        self.names: dict[tuple[int, int], str] = {}  # by the identities of an object and its class
        self.tasks = Tasks(log)
        self.own = Frame()
        self.frame: Any = None

    def follow(self, frame: FrameType, event: int, value: object, has_skipped: bool) -> None:
        own = self.frames.get(id(frame))
        if event == SKIPS:
            if own:
                own.stack.clear()
                own.awaited = own.read_back = own.item = None
            return
        if own and own.read_back and not has_skipped and event != ENTERS:
            self.amend(things.describe(own.read_back()))
        caller = self.frames.get(id(frame.f_back)) if event != STEPS else None
        if caller and caller.item and frame.f_code.co_name in ("__hash__", "__eq__"):
            self.put_off_item(caller.item, event, has_skipped)
        if event == RETURNS:
            self.frames.pop(id(frame), None)
            if caller and caller.awaited is frame.f_code and caller.stack:
                caller.stack[-1] = (value, caller.stack[-1][1])
            return
        if event == ENTERS:
            self.tasks.enter(frame)
        if not own or event == ENTERS:
            own = self.frames[id(frame)] = Frame()
        own.awaited = own.read_back = own.item = None
        if has_skipped or event == RAISES:
            own.stack.clear()
        if event != STEPS or "/lib/gilstress/python/" in frame.f_code.co_filename:
            return
        code = frame.f_code
        if id(code) not in self.tables:
            self.tables[id(code)] = code, translate(code)
        self.own, self.frame = own, frame
        try:
            for operation, argument in self.tables[id(code)][1][frame.f_lasti]:
                getattr(self, operation)(argument)
        except Exception:
            own.stack.clear()
        self.frame = None

    def put_off_item(self, item: tuple[int, object, object, str], event: int, has_skipped: bool) -> None:
        """A key whose class is written in Python is hashed first, and only then is the item used."""
        kind, container, key, name = item
        if event == ENTERS and not has_skipped:
            self.withdraw()
        elif event == RETURNS:
            value = things.describe(things.item_of(container, key)) if kind != WRITE else ""
            self.log(kind, id(container), things.hash_of(key), name, value, True)

    def record(self, kind: int, identity: int, key: int, name: str, value: str) -> None:
        self.tasks.announce(self.frame)
        self.log(kind, identity, key, name, value, False)

    def pop(self) -> Slot:
        return self.own.stack.pop() if self.own.stack else NOTHING

    def pop_many(self, count: int) -> list[Slot]:
        return [self.pop() for _ in range(count)][::-1]

    def push(self, value: object, name: str) -> None:
        """Pushes what has been read from a place that has a name of its own."""
        if not things.is_private(value) and things.is_general(value):
            name = self.names.setdefault((id(value), id(type(value))), name)
        self.own.stack.append((UNKNOWN if value is MISSING else value, name))

    def label(self, slot: Slot) -> str:
        value, name = slot
        if is_a(value, type):
            return str(things.name_of_class(value))
        if is_a(value, ModuleType):
            return things.prefix_of_module(things.dictionary_of_module(value))[:-1] or name
        kind: str = things.name_of_class(type(value))
        if not things.is_general(value):
            return kind
        return self.names.get((id(value), id(type(value)))) or (name if name not in ("", "self") else kind)

    def read(self, identity: int, key: object, name: str, value: object, tested: bool) -> None:
        if not things.is_code(value):
            self.record(TEST if tested else READ, identity, things.hash_of(key), name, things.describe(value))
        self.push(value, name)

    def write(self, identity: int, key: object, name: str, read_back: Callable[[], object]) -> None:
        self.record(WRITE, identity, things.hash_of(key), name, "")
        self.own.read_back = read_back

    def use_whole(self, kind: int, slot: Slot) -> None:
        if type(slot[0]) is View:
            self.record(kind, slot[0].identity, WHOLE, slot[0].name, "")
        elif is_a(slot[0], things.CONTAINERS):
            self.record(kind, id(slot[0]), WHOLE, self.label(slot), things.describe(slot[0]))

    def await_result(self, function: object, name: str = "") -> bool:
        """Pushes a place for the result of a call, and returns whether it is one of Python code."""
        function = function.__func__ if type(function) is MethodType else function
        self.own.awaited = function.__code__ if type(function) is FunctionType else None
        self.own.stack.append((UNKNOWN, name))
        return self.own.awaited is not None

    def name_item(self, container: Slot, key: object) -> str:
        return f"{self.label(container)}[{things.describe_key(key)}]"

    def use_item(self, kind: int, container: Slot, key: object) -> None:
        value, name = container[0], self.name_item(container, key)
        self.own.item = kind, value, key, name
        if kind == WRITE:
            was_missing = things.item_of(value, key) is MISSING

            def read_back() -> object:
                item = things.item_of(value, key)
                return things.STILL_MISSING if item is MISSING and was_missing else item

            self.write(id(value), key, name, read_back)
        else:
            self.own.stack.pop()
            self.read(id(value), key, name, things.item_of(value, key), kind == TEST)

    def subscript(self, kind: int, container: Slot, key: Slot, special: str) -> None:
        """Leaves one result on the stack."""
        function = things.find_in_class(type(container[0]), special)[0]
        if not self.await_result(function) and not things.is_private(container[0]):
            self.use_item(kind, container, things.plain_key(key[0]))

    def call_method(self, method: Method, arguments: list[Slot], tested: bool) -> None:
        owner, name = method.receiver[0], method.name
        if self.await_result(method.function) or things.is_private(owner):
            return
        kind = WRITE if name not in READERS else TEST if tested or name == "__contains__" else READ
        if not is_a(owner, things.CONTAINERS):
            self.record(CALL, id(owner), WHOLE, self.label(method.receiver), name + "()")
        elif name in VIEWS:
            self.own.stack[-1] = (View(id(owner), self.label(method.receiver)), "")
        elif name in KEYED and arguments and is_a(owner, dict):
            self.use_item(kind, method.receiver, things.plain_key(arguments[0][0]))
        elif kind == WRITE:
            self.write(id(owner), UNKNOWN, self.label(method.receiver), lambda: owner)
        else:
            self.use_whole(kind, method.receiver)

    def call_function(self, function: object, arguments: list[Slot], tested: bool) -> None:
        if function in (getattr, hasattr, setattr) if type(function) is BuiltinFunctionType else False:
            name = arguments[1][0]
            if type(name) is str:
                self.own.stack.append(arguments[0])
                if function is setattr:
                    self.store_attr((name, False))
                else:
                    self.load_attribute((name, tested or function is hasattr))
                    if function is getattr:
                        return
                    self.pop()
        self.await_result(function)
        if arguments and id(function) in READS_ALL:
            self.use_whole(TEST if tested else READ, arguments[0])
        elif arguments and id(function) in ITERATES:
            self.own.stack[-1] = self.view_of(arguments[0])
        elif arguments and function is next:
            self.use_whole(ITERATE, arguments[0])

    def view_of(self, slot: Slot) -> Slot:
        if is_a(slot[0], things.CONTAINERS):
            self.use_whole(READ, slot)  # An iterator may note its first item, or the length.
            return View(id(slot[0]), self.label(slot)), ""
        return slot if type(slot[0]) is View else NOTHING

    def replace(self, counts: tuple[int, int]) -> None:
        self.pop_many(counts[0])
        self.own.stack += [NOTHING] * counts[1]

    def forget(self, _: None) -> None:
        self.own.stack.clear()

    def push_null(self, _: None) -> None:
        self.own.stack.append(NULL)

    def copy(self, depth: int) -> None:
        self.own.stack.append(self.own.stack[-depth] if depth <= len(self.own.stack) else NOTHING)

    def swap(self, depth: int) -> None:
        slots = self.pop_many(depth)
        slots[0], slots[-1] = slots[-1], slots[0]
        self.own.stack += slots

    def build_tuple(self, count: int) -> None:
        self.own.stack.append((things.plain_key(tuple(slot[0] for slot in self.pop_many(count))), ""))

    def load_constant(self, value: object) -> None:
        self.own.stack.append((value, ""))

    def load_local(self, name: str) -> None:
        self.own.stack.append((things.local_of(self.frame, name, UNKNOWN), name))

    def load_global(self, argument: tuple[str, bool]) -> None:
        name, tested = argument
        namespace = self.frame.f_globals
        value = dict.get(namespace, name, MISSING)
        if value is MISSING and name in self.frame.f_builtins:
            self.own.stack.append((self.frame.f_builtins[name], name))
        else:
            self.read(id(namespace), name, things.prefix_of_module(namespace) + name, value, tested)

    def store_global(self, argument: tuple[str, bool]) -> None:
        name, takes_value = argument
        namespace = self.frame.f_globals
        self.pop_many(takes_value)
        label = things.prefix_of_module(namespace) + name
        self.write(id(namespace), name, label, lambda: dict.get(namespace, name, MISSING))

    def load_name(self, argument: tuple[str, bool]) -> None:
        if self.frame.f_locals is self.frame.f_globals:
            self.load_global(argument)
        else:
            self.own.stack.append(NOTHING)

    def store_name(self, argument: tuple[str, bool]) -> None:
        if self.frame.f_locals is self.frame.f_globals:
            self.store_global(argument)
        else:
            self.pop_many(argument[1])

    # A frame does not show its cells, so a shared variable is known by its file and its name.
    def load_deref(self, argument: tuple[str, bool]) -> None:
        name, tested = argument
        value = things.local_of(self.frame, name, MISSING)
        self.read(id(self.frame.f_globals) + 1, name, name, value, tested)

    def store_deref(self, argument: tuple[str, bool]) -> None:
        name, takes_value = argument
        frame = self.frame
        self.pop_many(takes_value)
        self.write(id(frame.f_globals) + 1, name, name, lambda: things.local_of(frame, name, MISSING))

    def load_attribute(self, argument: tuple[str, bool]) -> None:
        name, tested = argument
        slot = self.pop()
        owner = slot[0]
        if things.is_private(owner):
            self.own.stack.append(NOTHING)
            return
        value, label = things.attribute_of(owner, name), f"{self.label(slot)}.{things.unmangle(name)}"
        in_class, holder = things.find_in_class(owner if is_a(owner, type) else type(owner), name)
        if type(value) is property:
            self.await_result(value.fget, label)
        elif value is in_class and things.is_code(value) and not is_a(owner, type) and not is_a(value, type):
            self.own.stack.append((Method(slot, name, value), label))
        else:
            if (
                value is in_class
                and value is not MISSING
                and holder is not owner
                and not things.is_code(value)
            ):
                shared = f"{things.name_of_class(holder)}.{things.unmangle(name)}"
                self.record(
                    TEST if tested else READ, id(holder), things.hash_of(name), shared, things.describe(value)
                )
            self.read(things.identity_of(owner), name, label, value, tested)

    def store_attr(self, argument: tuple[str, bool]) -> None:
        name, takes_value = argument
        slot = self.pop()
        owner = slot[0]
        self.pop_many(takes_value)
        if not things.is_private(owner) and type(things.find_in_class(type(owner), name)[0]) is not property:
            key = UNKNOWN if name in ("__class__", "__dict__") else name  # They change all attributes.
            label = f"{self.label(slot)}.{things.unmangle(name)}"
            self.write(things.identity_of(owner), key, label, lambda: things.attribute_of(owner, name))

    def load_item(self, tested: bool) -> None:
        container, key = self.pop_many(2)
        self.subscript(TEST if tested else READ, container, key, "__getitem__")

    def store_item(self, takes_value: bool) -> None:
        container, key = self.pop_many(2)
        self.pop_many(takes_value)
        self.subscript(WRITE, container, key, "__setitem__" if takes_value else "__delitem__")
        self.pop()
        self.own.awaited = None

    def contains(self, _: None) -> None:
        key, container = self.pop_many(2)
        if is_a(container[0], dict):
            self.subscript(TEST, container, key, "__contains__")
            self.pop()
            self.own.awaited = None
        else:
            self.use_whole(TEST, container)
        self.own.stack.append(NOTHING)

    def test(self, _: None) -> None:
        self.use_whole(TEST, self.own.stack[-1] if self.own.stack else NOTHING)

    def begin_loop(self, offset: int | None) -> None:
        view = self.view_of(self.pop())[0]
        self.own.loops.pop(offset, None)
        if view is not UNKNOWN:
            self.own.loops[offset] = view
        self.own.stack.append((view, ""))

    def go_round(self, offset: int) -> None:
        view = self.own.loops.get(offset, UNKNOWN)
        # A comprehension that is a function of its own loops over what its caller has just begun.
        if (
            view is UNKNOWN
            and self.frame.f_code.co_varnames[:1] == (".0",)
            and id(self.frame.f_back) in self.frames
        ):
            view = self.frames[id(self.frame.f_back)].loops.get(None, UNKNOWN)
        self.use_whole(ITERATE, (view, ""))
        self.own.stack.clear()

    def call(self, argument: tuple[int, int, bool, bool]) -> None:
        count, more, has_names, tested = argument
        self.pop_many(has_names)
        arguments = self.pop_many(count)
        heads = [slot[0] for slot in self.pop_many(more - has_names) if slot is not NULL]
        if len(heads) == 1 and type(heads[0]) is Method:
            self.call_method(heads[0], arguments, tested)
        else:
            self.call_function(heads[0] if len(heads) == 1 else UNKNOWN, arguments, tested)
