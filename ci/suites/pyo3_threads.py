"""Correct use of two PyO3 wheels from several threads: first calls, callbacks into Python, and cycles."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, List

from pydantic_core import SchemaSerializer, SchemaValidator, ValidationError, core_schema
from rpds import HashTrieMap

schema = core_schema.list_schema(core_schema.no_info_after_validator_function(abs, core_schema.int_schema()))
shared = SchemaValidator(schema)
base = HashTrieMap({n: str(n) for n in range(8)})


def work(number: int) -> bytes:
    cycle: List[Any] = [SchemaValidator(schema), base.insert(number, "new")]
    cycle.append(cycle)
    assert cycle[1][number] == "new" and base[number] == str(number)
    try:
        shared.validate_python(["no number"])
    except ValidationError as error:
        assert error.error_count() == 1
    return SchemaSerializer(schema).to_json(cycle[0].validate_json(f"[-{number}]"))


with ThreadPoolExecutor(3) as pool:
    assert list(pool.map(work, range(6))) == [b"[%d]" % n for n in range(6)]
