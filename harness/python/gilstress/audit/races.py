"""The text of the scripts in which two threads use one object at once.

gilstress tests a script with one round, in which each pair of operations has an object of its own. Each run
takes them in another order, since a thread is likeliest to be stopped in the first that has some code. A bug
report carries the same script with one pair, which then makes many rounds.
"""

from __future__ import annotations

import re
from typing import NamedTuple

# The serial orders of two calls by each of two threads.
ORDERS = [(0, 0, 1, 1), (1, 1, 0, 0), (0, 1, 0, 1), (1, 0, 1, 0), (0, 1, 1, 0), (1, 0, 0, 1)]


class Operation(NamedTuple):
    name: str
    template: str  # an expression or a statement about `obj`, with {} for each value
    values: tuple[str, ...]  # expressions, which may use the number k
    is_checked: bool  # Its result must be that of some serial order.

    def __str__(self) -> str:
        return self.template.format(*self.values)

    def definition(self, function: str) -> str:
        """That function takes k, makes the values, and returns the call."""
        names = "abcdefghij"[: len(self.values)]
        source = self.template.format(*names)
        is_statement = re.match(r"del |obj\S* [+|]?= ", source)
        lines = [f"{name} = {value}" for name, value in zip(names, self.values)]
        lines += ["def call(obj):", f"    {'' if is_statement else 'return '}{source}", "return call"]
        return f"def {function}(k):\n" + "".join(f"    {line}\n" for line in lines) + "\n\n"


def making(source: str, fillers: list[Operation]) -> str:
    calls = "".join(f"        attempt(fill_{number}(k), obj)\n" for number in range(len(fillers)))
    definitions = "".join(each.definition(f"fill_{number}") for number, each in enumerate(fillers))
    return (
        f"{definitions}def make():\n    obj = {source}\n"
        + f"    for k in 1, 2:\n{calls}" * bool(fillers)
        + "    return obj\n\n\n"
    )


RESULTS = '''\
def attempt(call, obj):
    try:
        return call(obj)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        return error.with_traceback(None)


def plain(value, depth=0):
    """What can be compared of a result."""
    if type(value) in (list, tuple) and depth < 4:
        return [plain(item, depth + 1) for item in value]
    if type(value) is dict and depth < 4:
        return plain(list(value.items()), depth)
    if type(value) in (type(None), bool, int, float, str, bytes):
        return re.sub("0x[0-9a-f]+", "0x", repr(value))
    return type(value).__name__


def calls_of(pair):
    """Both threads start with the same value, and go on with one of their own."""
    return [[operation(1), operation(3 + side)] for side, operation in enumerate(pair)]


'''

RACING = f'''\
class NotAtomic(Exception):
    pass


def outcome(obj, results):
    return plain([results, [attempt(observer(1), obj) for observer in OBSERVERS]])


def show(results, state):
    one, other, after = (str(part).replace("'", "").replace('"', "")[:80] for part in (*results, state))
    return f"{{one}} and {{other}}" + f", with {{after}} seen afterwards" * bool(state)


def in_turn(pair, order, run=lambda side, job: job()):
    obj, calls, results = make(), calls_of(pair), [[], []]
    for side in order:
        results[side].append(run(side, lambda: attempt(calls[side].pop(0), obj)))
    return outcome(obj, results)


def check(pair, obj, results):
    """Some serial order of the calls must give these results, unless one was refused or they vary anyway."""
    errors = [str(result) for own in results for result in own if isinstance(result, BaseException)]
    found, orders = outcome(obj, results), {ORDERS}
    refusals = "(?i)borrow|concurrent|thread|in use|already|changed|mutated|modified|reentran"
    if re.search(refusals, " ".join(errors)):
        return
    if any(in_turn(pair, order) == found for order in orders):
        return
    with concurrent.futures.ThreadPoolExecutor(1) as one, concurrent.futures.ThreadPoolExecutor(1) as other:
        on_its_thread = lambda side, job: (one, other)[side].submit(job).result()
        serial = [in_turn(pair, order, on_its_thread) for order in orders]
    time.sleep(1.1)
    if found not in serial and serial == [in_turn(pair, order) for order in orders]:
        raise NotAtomic(f"{{show(*found)}}; one after the other they give {{show(*serial[0])}}")


def work(side, jobs, progress, repeats):
    """Both threads come to each object together. With no GIL, gilstress needs no such help."""
    for number, (obj, calls, results) in enumerate(jobs):
        progress[side] = number
        while (HAS_GIL or ROUNDS > 1) and progress[1 - side] < number:
            if HAS_GIL:
                time.sleep(0)
        for call in calls[side] * repeats:
            results[side].append(attempt(call, obj))


def race(pairs, repeats):
    pairs = random.sample(pairs, len(pairs))
    jobs, progress = [(make(), calls_of(pair), [[], []]) for pair, _ in pairs], [-1, -1]
    threads = [threading.Thread(target=work, args=(side, jobs, progress, repeats)) for side in (0, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for (pair, is_checked), (obj, _, results) in zip(pairs, jobs):
        if is_checked and repeats == 1:
            check(pair, obj, results)


HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
if ROUNDS == 1:
    race(PAIRS, 1)
for _ in range(ROUNDS // 25):
    race(PAIRS * 200, 1)
    race(PAIRS, 1000)
'''


def head(source: str, fillers: list[Operation], observers: list[Operation]) -> str:
    names = [f"observe_{number}" for number in range(len(observers))]
    definitions = "".join(each.definition(name) for each, name in zip(observers, names))
    return f"{RESULTS}{making(source, fillers)}{definitions}OBSERVERS = [{', '.join(names)}]\n\n\n"
