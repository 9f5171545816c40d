"""The native types and the functions that belong to the audited modules."""

from __future__ import annotations

import ctypes
import importlib.machinery
import keyword
import os
import sys
import types
from typing import Any, Iterator, Mapping

from .caution import words_of

HEAP_TYPE = 1 << 9
TP_DEALLOC = 52
NATIVE_MEMBERS = (types.MethodDescriptorType, types.WrapperDescriptorType, types.BuiltinFunctionType)
SUFFIXES = tuple(importlib.machinery.EXTENSION_SUFFIXES)

get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(
    ("PyType_GetSlot", ctypes.pythonapi)
)


def is_name(text: object) -> bool:
    return isinstance(text, str) and all(
        part.isidentifier() and not keyword.iskeyword(part) for part in text.split(".")
    )


def is_native(kind: type) -> bool:
    """A type is native unless it has the destructor of a class statement, and no method written in C."""
    if not kind.__flags__ & HEAP_TYPE or get_slot(kind, TP_DEALLOC) != get_slot(Catalogue, TP_DEALLOC):
        return True
    return any(
        isinstance(member, NATIVE_MEMBERS)
        and kind is getattr(member, "__objclass__", getattr(member, "__self__", None))
        for member in vars(kind).values()
    )


def is_extension(module: object) -> bool:
    origin = str(getattr(vars(module).get("__spec__"), "origin", ""))
    return origin == "built-in" or origin.endswith(SUFFIXES)


def family(module_name: object) -> str:
    """A package and its accelerator, such as json and _json, are of one family."""
    return str(module_name).partition(".")[0].lstrip("_")


def extensions_under(package: types.ModuleType) -> Iterator[str]:
    """The package's extension modules, which importing it may leave unloaded."""
    for root in vars(package).get("__path__", ()):
        for folder, _, files in sorted(os.walk(root)):
            for file in sorted(file for file in files if file.endswith(SUFFIXES)):
                path = os.path.relpath(os.path.join(folder, file.partition(".")[0]), root)
                name = ".".join([package.__name__, *path.split(os.sep)])
                if is_name(name) and {"test", "tests"}.isdisjoint(words_of(path)):
                    yield name


class Catalogue:
    """A path is an expression that gives the type or the function once its module is imported."""

    def __init__(self, names: list[str]) -> None:
        self.families = set(map(family, names))
        self.roots = {name.partition(".")[0]: sys.modules[name.partition(".")[0]] for name in names}
        self.types: dict[str, type] = {}
        self.functions: dict[str, Any] = {}
        self.classes: list[str] = []  # that are written in Python
        self.constants: dict[str, str] = {}  # the first member of each enumeration, and its type's name
        self.paths: dict[int, str] = {}
        inner = [name for name in sys.modules if name.startswith(tuple(f"{outer}." for outer in names))]
        self.modules = names + sorted(name for name in inner if self.is_reachable_extension(name))
        for name in self.modules:
            self.add_members(name, sys.modules[name], is_extension(sys.modules[name]))

    def is_reachable_extension(self, name: str) -> bool:
        try:
            return is_extension(sys.modules[name]) and eval(name, dict(self.roots)) is sys.modules[name]
        except Exception:
            return False

    def is_own(self, item: object, in_extension: bool) -> bool:
        """An extension often gives its types no __module__, or one that names no real module."""
        home = getattr(item, "__module__", None)
        if family(home) in self.families:
            return True
        if home == "builtins" and isinstance(item, type):
            return bool(item.__flags__ & HEAP_TYPE) or (in_extension and not is_the_interpreters(item))
        return in_extension and home not in sys.modules

    def add_members(self, path: str, holder: object, in_extension: bool) -> None:
        members = [(name, item) for name, item in vars(holder).items() if is_name(name) and "." not in name]
        for name, item in sorted(members, key=lambda member: (member[0].startswith("_"), member[0])):
            kind, inner = type(item), f"{path}.{name}"
            if name.startswith("__") or id(item) in self.paths:
                continue
            if issubclass(kind, type):
                if in_extension or is_native(item):
                    self.add_constant(inner, item)
                if self.is_own(item, in_extension) and is_native(item) and not issubclass(item, type):
                    self.paths[id(item)], self.types[inner] = inner, item
                    self.add_members(inner, item, in_extension)
                elif self.is_own(item, False) and name[0] != "_" and not issubclass(item, BaseException):
                    self.classes.append(inner)
            elif issubclass(kind, types.ModuleType):
                # One that an extension made for itself has no spec.
                if in_extension and vars(item).get("__spec__") is None and item.__name__ != "__main__":
                    self.paths[id(item)] = inner
                    self.add_members(inner, item, True)
            elif not isinstance(holder, type) and callable(item) and self.is_own(item, in_extension):
                if not (name.startswith("_") and kind is types.FunctionType):
                    self.paths[id(item)], self.functions[inner] = inner, item

    def add_constant(self, path: str, kind: type) -> None:
        members = getattr(kind, "__members__", None)
        if isinstance(members, Mapping) and kind.__name__ not in self.constants.values():
            self.constants.update(
                {f"{path}.{name}": kind.__name__ for name in list(members)[:1] if is_name(name)}
            )

    def name_of(self, kind: type) -> str | None:
        """The path of one of our types; or, for one that has none, such as an iterator, its own name."""
        if id(kind) in self.paths:
            return self.paths[id(kind)]
        if self.is_own(kind, False) and is_native(kind) and not issubclass(kind, type):
            return f"{kind.__module__}.{kind.__qualname__}"
        return None


class LoadedObject(ctypes.Structure):
    """Dl_info."""

    _fields_ = [("file", ctypes.c_char_p), ("base", ctypes.c_void_p), ("symbol", ctypes.c_void_p * 2)]


def is_the_interpreters(static_type: type) -> bool:
    places = LoadedObject(), LoadedObject()
    for kind, place in zip((static_type, object), places):
        ctypes.CDLL(None).dladdr(ctypes.c_void_p(id(kind)), ctypes.byref(place))
    return places[0].base == places[1].base
