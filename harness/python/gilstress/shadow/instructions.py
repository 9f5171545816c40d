"""Turns the bytecode of every supported version into one small set of operations."""

from __future__ import annotations

import dis
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, List, Tuple

    # The name of a method of Shadow, and its argument.
    Operations = List[Tuple[str, Any]]

NULL_COMES_FIRST = sys.version_info < (3, 13)
LOOKAHEAD = 9  # instructions
NO_RESULT = ("POP_", "STORE_", "DELETE_", "JUMP", "END_FOR", "LIST_", "SET_", "MAP_ADD", "DICT_")
NO_EFFECT = (
    "NOP",
    "KW_NAMES",
    "PRECALL",
    "RESUME",
    "NOT_TAKEN",
    "MAKE_CELL",
    "COPY_FREE_VARS",
    "EXTENDED_ARG",
)
# These may stand between a read and the jump that it decides.
ON_THE_WAY_TO_A_JUMP = ("LOAD_CONST", "LOAD_SMALL_INT", "IS_OP", "COMPARE_OP", "TO_BOOL", "UNARY_NOT")
# How many slots a call takes beside its arguments.
CALLS = {"CALL": 2, "CALL_METHOD": 2, "CALL_KW": 3, "CALL_FUNCTION": 1, "CALL_FUNCTION_KW": 2}
PLAIN: dict[str, Operations] = {
    "PUSH_NULL": [("push_null", None)],
    "DUP_TOP": [("copy", 1)],
    "DUP_TOP_TWO": [("copy", 2), ("copy", 2)],
    "ROT_TWO": [("swap", 2)],
    "ROT_THREE": [("swap", 3), ("swap", 2)],
    "ROT_FOUR": [("swap", 4), ("swap", 3), ("swap", 2)],
    "STORE_SUBSCR": [("store_item", True)],
    "DELETE_SUBSCR": [("store_item", False)],
    "TO_BOOL": [("test", None), ("replace", (1, 1))],
    "UNARY_NOT": [("test", None), ("replace", (1, 1))],
    "POP_JUMP_IF_FALSE": [("test", None), ("replace", (1, 0))],
}
for _name in "IF_TRUE", "FORWARD_IF_TRUE", "FORWARD_IF_FALSE", "BACKWARD_IF_TRUE", "BACKWARD_IF_FALSE":
    PLAIN["POP_JUMP_" + _name] = PLAIN["POP_JUMP_IF_FALSE"]


def decides_a_jump(rest: list[dis.Instruction]) -> bool:
    for instruction in rest:
        if instruction.opname not in ON_THE_WAY_TO_A_JUMP:
            return "JUMP" in instruction.opname and "_IF_" in instruction.opname
    return False


def with_null(operation: tuple[str, Any]) -> Operations:
    return [("push_null", None), operation] if NULL_COMES_FIRST else [operation, ("push_null", None)]


def translate_variable(name: str, value: Any, arg: int, tested: bool) -> Operations | None:
    if name.startswith(("LOAD_FAST", "STORE_FAST")):
        actions = [word for word in name.split("_") if word in ("LOAD", "STORE")]
        variables = value if type(value) is tuple else (value,)
        return [
            ("load_local", variable) if action == "LOAD" else ("replace", (1, 0))
            for action, variable in zip(actions, variables)
        ]
    if name == "LOAD_GLOBAL" and sys.version_info >= (3, 11) and arg & 1:
        return with_null(("load_global", (value, tested)))
    if name in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
        return [(name.lower(), (value, tested))]
    if name.startswith(("STORE_", "DELETE_")) and name.endswith(("_GLOBAL", "_NAME", "_DEREF", "_ATTR")):
        return [("store_" + name.partition("_")[2].lower(), (value, name.startswith("STORE_")))]
    return None


def translate_one(instruction: dis.Instruction, rest: list[dis.Instruction]) -> Operations:
    name, value, arg = instruction.opname, instruction.argval, instruction.arg or 0
    tested = decides_a_jump(rest)
    known = PLAIN.get(name) or translate_variable(name, value, arg, tested)
    if known:
        return known
    if name in NO_EFFECT:
        return []
    if name in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return [("load_constant", value)]
    if name == "LOAD_METHOD" or (name == "LOAD_ATTR" and sys.version_info >= (3, 12) and arg & 1):
        return [("load_attribute", (value, False)), ("push_null", None)]
    if name == "LOAD_ATTR":
        return [("load_attribute", (value, tested))]
    if name == "BINARY_SUBSCR" or (name == "BINARY_OP" and instruction.argrepr == "[]"):
        return [("load_item", tested)]
    if name == "CONTAINS_OP" or (name == "COMPARE_OP" and value in ("in", "not in")):
        return [("contains", None)]
    if name in CALLS:
        return [("call", (arg, CALLS[name], name.endswith("_KW"), tested))]
    if name in ("COPY", "SWAP", "BUILD_TUPLE"):
        return [(name.lower(), arg)]
    if name == "GET_ITER":
        # An inlined comprehension saves its variables between the two.
        return [("begin_loop", next((each.offset for each in rest if each.opname == "FOR_ITER"), None))]
    if name == "FOR_ITER":
        return [("go_round", instruction.offset)]
    if name.endswith("_OR_POP") or name.startswith(("SETUP_", "END_F", "WITH_")):
        return [("forget", None)]  # Their effect on the stack depends on the way that they take.
    effect = dis.stack_effect(instruction.opcode, instruction.arg)
    results = max(effect, 0 if name.startswith(NO_RESULT) else 1)
    return [("replace", (results - effect, results))]


def translate(code: CodeType) -> dict[int, Operations]:
    """The operations for the event at each offset."""
    instructions = list(dis.get_instructions(code))
    table: dict[int, Operations] = {}
    for index in reversed(range(len(instructions))):
        instruction = instructions[index]
        # Up to 3.11, an instruction that has a prefix gets no event of its own.
        if instruction.opname == "EXTENDED_ARG" and sys.version_info < (3, 12):
            table[instruction.offset] = table[instructions[index + 1].offset]
        else:
            table[instruction.offset] = translate_one(
                instruction, instructions[index + 1 : index + LOOKAHEAD]
            )
    return table
