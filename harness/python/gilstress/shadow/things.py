"""Looks at the program's objects, and names them, without running any of the program's code.

So nothing here may call repr(), isinstance(), hash(), getattr() or bool() on an object of an unknown type.
"""

from __future__ import annotations

from _collections import deque
from sys import getrefcount
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

READ, TEST, ITERATE, WRITE, CALL = range(5)  # as enum gs_use_kind
TASK = 8  # likewise
WHOLE = 0  # the key of a use of a whole object

UNKNOWN = object()  # a value that we could not follow
MISSING = object()  # the value of an attribute or an item that is not there
STILL_MISSING = object()  # the same, after a change to it has failed

CONTAINERS = (dict, list, set, deque, bytearray)
SCALARS = frozenset(map(id, (type(None), bool, int, float, str, bytes)))
# The classes of these modules say less about an object than the place where the program keeps it.
GENERAL_MODULES = frozenset({"threading", "queue", "collections", "weakref", "_weakrefset"})
PRIVATE_CLASSES = frozenset({"_local", "lock", "RLock", "Pattern", "Match", "Struct", "range"})
LONGEST_VALUE = 24  # characters
LONGEST_INTEGER = 64  # bits
HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8
OPTIMIZED = 1  # the flag of a function's code, whose variables are in no dictionary
OWN_REFERENCES = 3  # to a frame's f_locals in local_of(): the frame, a variable and an argument

name_of_class = vars(type)["__name__"].__get__
flags_of_class = vars(type)["__flags__"].__get__
bases_of_class = vars(type)["__mro__"].__get__
dictionary_of_class = vars(type)["__dict__"].__get__
dictionary_of_module = vars(ModuleType)["__dict__"].__get__


def is_a(value: object, kinds: Any) -> bool:
    return issubclass(type(value), kinds)


def find_in_class(kind: type, name: str) -> tuple[Any, type]:
    """The value of a class attribute, and the class that has it."""
    for base in bases_of_class(kind):
        value = dictionary_of_class(base).get(name, MISSING)
        if value is not MISSING:
            return value, base
    return MISSING, kind


def has_method(value: object, name: str) -> bool:
    return find_in_class(type(value), name)[0] is not MISSING


def local_of(frame: FrameType, name: str, default: object) -> object:
    """Up to Python 3.12, asking for f_locals leaves a copy of all variables in the frame.

    That copy would keep their values alive. So it is emptied again, unless the program has it from locals().
    """
    variables, code = frame.f_locals, frame.f_code
    value = variables.get(name, default)
    if code.co_flags & OPTIMIZED and type(variables) is dict and getrefcount(variables) == OWN_REFERENCES:
        for copied in code.co_varnames + code.co_cellvars + code.co_freevars:
            variables.pop(copied, None)
    return value


def attribute_of(owner: object, name: str) -> Any:
    if name == "__class__":
        return type(owner)
    if is_a(owner, ModuleType):
        return dictionary_of_module(owner).get(name, MISSING)
    if is_a(owner, type):
        return find_in_class(owner, name)[0]  # type: ignore[arg-type]
    in_class = find_in_class(type(owner), name)[0]
    if type(in_class) is GetSetDescriptorType:
        return UNKNOWN
    if type(in_class) is not MemberDescriptorType and has_method(in_class, "__get__"):
        if has_method(in_class, "__set__") or callable(in_class):
            return in_class
        return object.__getattribute__(owner, "__dict__").get(name, MISSING)  # as with a cached property
    try:
        return object.__getattribute__(owner, name)
    except AttributeError:
        return UNKNOWN if has_method(owner, "__getattr__") else MISSING


def plain_key(key: object) -> Any:
    """An equal key whose hash and comparison are the interpreter's own, or UNKNOWN."""
    if id(type(key)) in SCALARS:
        return key
    if not is_a(key, tuple):
        return UNKNOWN
    parts = tuple(map(plain_key, tuple.__iter__(key)))  # type: ignore[arg-type]
    return UNKNOWN if any(part is UNKNOWN for part in parts) else parts


def item_of(container: Any, key: Any) -> Any:
    """`key` comes from plain_key()."""
    if key is not UNKNOWN and is_a(container, dict):
        return dict.get(container, key, MISSING)
    for kind in list, tuple, deque:
        if type(key) is int and is_a(container, kind):
            length = kind.__len__(container)  # type: ignore[attr-defined]
            return kind.__getitem__(container, key) if -length <= key < length else MISSING  # type: ignore
    return UNKNOWN


def hash_of(key: object) -> int:
    return WHOLE if key is UNKNOWN else (hash(key) * 2 + 1) % 2**64


def identity_of(owner: object) -> int:
    """A module's attributes are the same things as its globals."""
    return id(dictionary_of_module(owner) if is_a(owner, ModuleType) else owner)


def describe(value: Any) -> str:
    if value is UNKNOWN:
        return ""
    if value is MISSING or value is STILL_MISSING:
        return "missing" if value is MISSING else "still missing"
    kind = type(value)
    if kind is str or kind is bytes:
        return ascii(value[:LONGEST_VALUE]) + "..." * (len(value) > LONGEST_VALUE)
    if id(kind) in SCALARS and (kind is not int or value.bit_length() <= LONGEST_INTEGER):
        return ascii(value)
    for container in (*CONTAINERS, tuple):
        if is_a(value, container):
            return f"<{name_of_class(kind)} of {container.__len__(value)}>"  # type: ignore[attr-defined]
    return str(name_of_class(value)) if is_a(value, type) else f"<{name_of_class(kind)}>"


def describe_key(key: Any) -> str:
    if type(key) is tuple:
        return ", ".join(map(describe_key, key[:3])) + ", ..." * (len(key) > 3)
    return "..." if key is UNKNOWN else describe(key)


def is_code(value: object) -> bool:
    """Functions, classes and modules are read all the time, and hardly ever replaced."""
    return is_a(value, (FunctionType, type, ModuleType, property, classmethod, staticmethod)) or (
        callable(value) and name_of_class(type(value)).endswith(("_method", "_descriptor"))
    )


def is_general(value: object) -> bool:
    """Whether the object's class does not tell a reader which object it is."""
    kind = type(value)
    module = dictionary_of_class(kind).get("__module__")
    is_native = flags_of_class(kind) & (HEAP_TYPE | IMMUTABLE_TYPE) != HEAP_TYPE
    return is_native or (type(module) is str and module in GENERAL_MODULES)


def is_private(value: object) -> bool:
    """Whether no use of the object can race: it never changes, is one thread's own, or is a lock."""
    if value is UNKNOWN or value is MISSING or id(type(value)) in SCALARS or is_a(value, (tuple, frozenset)):
        return True
    return any(name_of_class(kind) in PRIVATE_CLASSES for kind in bases_of_class(type(value)))


def prefix_of_module(namespace: dict[str, Any]) -> str:
    name = namespace.get("__name__")
    return name + "." if type(name) is str and name != "__main__" else ""


def unmangle(name: str) -> str:
    start = name.find("__", 2)
    is_mangled = start > 0 and name[0] == "_" != name[1] and not name.endswith("__")
    return name[start:] if is_mangled else name
