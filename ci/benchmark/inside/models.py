"""Each program in the shape that the tools from PyPI take: a fresh state, workers, and a check.

A model calls the program's own functions at the program's own sizes, and leaves out only the starting of
threads. It is made from the buggy module or from its twin.
"""

from __future__ import annotations

import functools
import os
import sys
import threading

import subject

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable


class Model:
    def __init__(
        self,
        workers: list[Callable[[Any], object]],
        setup: Callable[[], object] = lambda: None,
        check: Callable[[Any], object] = lambda state: None,
        traced: Iterable[str] = (),  # the library modules in which the window lies
    ) -> None:
        self.workers, self.setup, self.check, self.traced = workers, setup, check, list(traced)


def each(
    function: Callable[[Any, Any], object], arguments: Iterable[object]
) -> list[Callable[[Any], object]]:
    """A worker for each argument."""

    def worker(argument: object) -> Callable[[Any], object]:
        return lambda state: function(state, argument)

    return [worker(argument) for argument in arguments]


def forget_first_use(program: Any) -> None:
    """Where only the first use of a module can fail, lets the next use be a first one too."""
    if subject.NAME == "lazyloader":
        del sys.modules["colorsys"]
        program.colorsys = program.lazy("colorsys")
    elif subject.NAME == "import-submodule":
        sys.modules.pop("formats", None)
        sys.modules.pop("formats.table", None)


def renew_logging(logging: Any) -> None:
    """A tool controls only the locks that are made in its run; interleave-test has no current_thread()."""
    logging._lock = threading.RLock()
    logging._handlerList.clear()
    logging.logThreads = False


def ast_depth(program: Any) -> Model:
    return Model([lambda _: [program.check(program.__file__) for _ in range(3)]] * 2)


def asyncio_closed_loop(program: Any) -> Model:
    def report(loop: Any) -> None:
        program.call_and_report(loop, loop.create_future(), program.derive_key, 10)

    return Model(
        [report, lambda loop: loop.close()], program.asyncio.new_event_loop, traced=["asyncio.base_events"]
    )


def current_frames(program: Any) -> Model:
    workers = [lambda _: program.dispatch(), lambda counts: [program.sample(counts) for _ in range(10)]]
    return Model(workers, program.collections.Counter)


def event_clear(program: Any) -> Model:
    return Model([program.Indexer.run, program.feed], program.Indexer)


def fork_buffered_lock(program: Any) -> Model:
    """One copy at a time, since a second would undo the twin's correction."""
    return Model([lambda _: program.main()])


def import_submodule(program: Any) -> Model:
    workers = [lambda _: program.export_settings(), lambda _: program.export_digest()]
    return Model(workers, lambda: forget_first_use(program))


def increment(program: Any) -> Model:
    def check(counter: Any) -> None:
        assert counter.count == 2

    return Model([program.Counter.add] * 2, program.Counter, check)


def instance_dict_swap(program: Any) -> Model:
    return Model([program.read, program.reload], program.load)


def lazyloader(program: Any) -> Model:
    workers = each(lambda _, pixels: program.thumbnail(pixels), [100, 400000])
    return Model(workers, lambda: forget_first_use(program), traced=["colorsys"])


def logging_dictconfig(program: Any) -> Model:
    def setup() -> None:
        renew_logging(program.logging)
        program.configure("INFO")

    return Model([lambda _: program.work(), lambda _: program.configure("DEBUG")], setup)


def logging_remove_handler(program: Any) -> Model:
    def setup() -> Any:
        renew_logging(program.logging)
        return program.open_log()

    def check(state: Any) -> None:
        assert len(state[2].buffer) == 1, "the audit log missed a record"

    drop = getattr(program, "drop_handler", program.logging.Logger.removeHandler)
    workers = [lambda state: program.check_rows(state[0]), lambda state: drop(state[0], state[1])]
    return Model(workers, setup, check, traced=["logging"])


def memoryview_slice(program: Any) -> Model:
    return Model(each(program.verify, range(2)), program.load, lambda data: data[0])


def multidict_extend(program: Any) -> Model:
    return Model(each(program.contribute, program.NAMES), program.MultiDict, program.check)


def numpy_repeat(program: Any) -> Model:
    return Model(each(program.stretch, [2, 3]), lambda: program.numpy.arange(program.COLOURS))


def ordereddict_lru(program: Any) -> Model:
    return Model(each(program.work, range(2)), program.OrderedDict)


def orjson_numpy_types(program: Any) -> Model:
    return Model(each(lambda _, number: program.encode(number), range(2)))


def pool_manager(program: Any) -> Model:
    return Model(each(program.crawl, range(program.THREADS)), program.Manager)


def pybind11_static_init(program: Any) -> Model:
    if hasattr(program, "numpy"):  # the twin's correction
        program.vecsum.total(program.numpy.ones(1))
    return Model(
        each(lambda _, first: [program.vecsum.total([1.0] * n) for n in (first, first + 2)], range(2))
    )


def pybind11_untrack(program: Any) -> Model:
    return Model(each(lambda _, first: [program.export(batch) for batch in range(first, 20, 2)], range(2)))


def in_halves(method: Callable[[Any, int], object], count: int) -> list[Callable[[Any], object]]:
    """Two workers, of which one calls the method with the even numbers and one with the odd."""
    return each(lambda state, first: [method(state, index) for index in range(first, count, 2)], range(2))


def scipy_delaunay_transform(program: Any) -> Model:
    return Model(each(program.Survey.measure, range(2)), program.Survey)


def scipy_lu_pivots(program: Any) -> Model:
    return Model(in_halves(program.System.solve, program.LOADS), program.System)


def shapely_prepared(program: Any) -> Model:
    return Model([program.Map.check_crossing, program.Map.check_outside], program.Map)


def symtab_table(program: Any) -> Model:
    return Model([lambda _: program.work()] * 2)


def symtab_append(program: Any) -> Model:
    def check(vec: Any) -> None:
        assert vec.total() == 2 * program.ROUNDS

    return Model([program.work] * 2, program.symtab.Vec, check)


def symtab_label(program: Any) -> Model:
    return Model([program.work] * 2, program.symtab.Vec)


symtab_memo, symtab_total = symtab_table, symtab_append


def textio_write(program: Any) -> Model:
    path = os.path.join(program.tempfile.gettempdir(), "lines")

    def check(state: Any) -> None:
        out, expected = state
        out.close()
        with open(path) as written:
            assert sorted(written) == sorted(expected), "log lines lost or damaged"

    workers = each(lambda state, n: state[1].extend(program.emit(state[0], n)), range(program.WORKERS))
    return Model(workers, lambda: (open(path, "w"), []), check)


def weakdict_iteration(program: Any) -> Model:
    return Model(each(program.announce, ["job", "tick"]), program.Bus, traced=["weakref", "_weakrefset"])


def zipfile_extract(program: Any) -> Model:
    archives = [program.pack(names) for names in program.PACKAGES.values()]
    workers = each(lambda prefix, archive: program.install(archive, prefix.name), archives)
    return Model(workers, program.tempfile.TemporaryDirectory, lambda prefix: prefix.cleanup(), ["zipfile"])


def zstandard_shared(program: Any) -> Model:
    return Model(in_halves(program.Store.verify, program.RECORDS), program.Store)


def scenario(program: Any) -> Model:
    """Its native threads become Python threads."""
    workers = range(program.state.threads + program.state.native_threads)
    if not workers:
        return Model([lambda _: program.main()])
    return Model(
        each(lambda _, worker: program.work(worker), workers), program.renew, lambda _: program.check()
    )


def whole_program(program: Any) -> Model:
    """For a program with one thread, or one whose threads a library starts."""
    return Model([lambda _: program.main()] * 2)


@functools.lru_cache(maxsize=None)
def current() -> Model:
    """A case's model is the function of its name."""
    own = globals().get(subject.NAME.replace("-", "_"), whole_program)
    return (scenario if subject.IS_SCENARIO else own)(subject.load())
