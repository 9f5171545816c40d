"""The text of the scripts in which threads use one object at once.

A team is two or three operations, each for one thread. gilstress tests a script with one round, in which each
team has an object of its own. Each run takes the teams in another order, since a thread is likeliest to be
stopped in the first that has some code. A bug report carries the same script with one team, which then goes
on for some seconds.
"""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence


class Operation(NamedTuple):
    name: str
    template: str  # an expression or a statement about `obj`, with {} for each value
    values: tuple[str, ...]  # expressions, which may use the number k and the team's Loan
    is_checked: bool  # Its result must be that of some serial order.

    def __str__(self) -> str:
        return self.template.format(*self.values)

    def has_guests(self) -> bool:
        return any(re.search(r"\b(Guest|Text)\(", value) for value in self.values)

    def definition(self, function: str) -> str:
        """That function makes the values, and returns the call."""
        names = [f"value_{number}" for number in range(len(self.values))]
        source = self.template.format(*names)
        is_statement = re.match(r"del |obj\S* [-+|&]?= ", source)
        lines = [f"{name} = {value}" for name, value in zip(names, self.values)]
        lines += ["def call(obj):", f"    {'' if is_statement else 'return '}{source}", "return call"]
        text = f"def {function}(k, loan=None):\n" + "".join(f"    {line}\n" for line in lines) + "\n\n"
        return text + f"WITH_GUESTS.append({function})\n\n\n" * self.has_guests()


def making(
    name: str, source: str, fillers: Sequence[Operation], guest_fillers: Sequence[Operation] = ()
) -> str:
    """Defines a function of that name, which makes an instance and gives it some contents."""
    text, body = "", f"    obj = {source}\n"
    for kind, own, numbers in ("fill", fillers, "FILLS"), ("invite", guest_fillers, "(1, 2) * with_guests"):
        body += f"    for k in {numbers}:\n" * bool(own)
        for number, filler in enumerate(own):
            text += filler.definition(f"{name}_{kind}_{number}")
            body += f"        attempt({name}_{kind}_{number}(k), obj)\n"
    return f"{text}def {name}(with_guests=False):\n{body}    return obj\n\n\n"


# What the operations and the probes of them need.
TOOLS = '''\
WITH_GUESTS = []  # the operations whose instance also holds guests
FILLS = [1, 2]  # the values that a new instance is given
PATIENT = []  # the thread, if any, whose pauses outlast the calls of the others


def pause(result=None, sleep=time.sleep, me=threading.get_ident, patient=PATIENT):
    """Python code that runs inside a native call, and lets other threads in."""
    for _ in range(10 if me() in patient else 1):
        sleep(0)
    return result


class Guest:
    def __init__(self, k):
        self.k = k

    def __hash__(self):
        return pause(1)

    def __eq__(self, other):
        return pause(isinstance(other, Guest) and other.k == self.k)

    def __lt__(self, other):
        return pause(isinstance(other, Guest) and other.k > self.k)

    def __repr__(self):
        return pause("guest")

    def __call__(self, *arguments, **keywords):
        pause()

    def __del__(self):
        pause()


class Text(str):
    def __hash__(self):
        return pause(str.__hash__(self))

    def __eq__(self, other):
        return pause(str.__eq__(self, other))

    def __del__(self):
        pause()


class Number:
    def __init__(self, value):
        self.value = value + 0

    def __index__(self):
        return pause(self.value)

    def __float__(self):
        return pause(float(self.value))


class Stream(io.BytesIO):
    def read(self, *size):
        return pause(super().read(*size))

    def write(self, data):
        return super().write(pause(data))


class Loan:
    """A list, a dict or a bytearray that one thread passes to a call while another changes it."""

    value = None

    def lend(self, make):
        if self.value is None:
            self.make, self.value = make, make()
        return self.value

    def change(self):
        self.value.clear()
        (self.value.update if type(self.value) is dict else self.value.extend)(self.make())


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
        text = repr(value)
        return re.sub("0x[0-9a-f]+", "0x", text) if "0x" in text else text
    return type(value).__name__


def prepare(team):
    """All threads start with the same value. Two threads then go on with one of their own."""
    loan, count = Loan(), 2 if len(team) == 2 else 1
    calls = [[operation(k, loan) for k in (1, 3 + side)[:count]] for side, operation in enumerate(team)]
    return make(any(operation in WITH_GUESTS for operation in team)), calls, [[] for _ in team]


def orders_of(team):
    return sorted(set(itertools.permutations((0, 0, 1, 1) if len(team) == 2 else (0, 1, 2))))


'''

# The maker starts after the other threads, so that none of them inherits its id and with it its objects.
RACING = '''\
class NotAtomic(Exception):
    pass


def outcome(obj, results):
    return plain([results, [attempt(observer(1), obj) for observer in OBSERVERS]])


def show(results, state):
    *sides, after = (str(part).replace("'", "").replace('"', "")[:80] for part in (*results, state))
    return " and ".join(sides) + f", with {after} seen afterwards" * bool(state)


def in_turn(team, order, run=lambda side, job: job()):
    obj, calls, results = run(0, lambda: prepare(team))
    for side in order:
        results[side].append(run(side, lambda: attempt(calls[side].pop(0), obj)))
    return outcome(obj, results)


def on_a_used_heap(side, job, kept=[]):
    """Moves the free blocks and fills them anew, which changes a result that shows uninitialized memory."""
    sizes = [*range(1, 16), *range(16, 1200, 16)] * 2
    blocks = [bytearray([random.randrange(256)]) * size for size in sizes]
    kept[:] = random.sample(blocks, len(blocks) // 2)
    del blocks
    return job()


def check(team, obj, results):
    """Some serial order of the calls must give these results, unless one was refused or they vary anyway."""
    errors = [repr(result) for own in results for result in own if isinstance(result, BaseException)]
    found, orders = outcome(obj, results), orders_of(team)
    if any(in_turn(team, order) == found for order in orders):
        return
    refusals = "(?i)RuntimeError|BufferError|borrow|concurrent|thread|in use|in progress|already|busy|recursi"
    refusals += "|chang|mutat|modifi|re-?entran"
    if re.search(refusals, " ".join(errors)):
        return
    pools = [concurrent.futures.ThreadPoolExecutor(1) for _ in team]
    serial = [in_turn(team, order, lambda side, job: pools[side].submit(job).result()) for order in orders]
    for pool in pools:
        pool.shutdown()
    time.sleep(1.1)
    if found not in serial and serial * 2 == [in_turn(team, order, on_a_used_heap) for order in orders * 2]:
        raise NotAtomic(f"{show(*found)}; one after the other they give {show(*serial[0])}")


def work(side, start, jobs, progress):
    """All threads come to each object together. With no GIL, gilstress needs no such help."""
    start.acquire()
    for number, (obj, calls, results) in enumerate(jobs):
        if len(jobs) > 1 and (HAS_GIL or ROUNDS > 1):
            progress[side] = number
            while min(progress) < number:
                if HAS_GIL:
                    time.sleep(0)
        while calls[side]:
            results[side].append(attempt(calls[side].pop(0), obj))


def race(teams):
    teams, jobs, progress = random.sample(teams, len(teams)), [], [-1 for _ in teams[0][0]]
    FILLS[:] = [1, 2, 5, 6][: random.choice((0, 2, 2, 4))]
    starts = [threading.Lock() for _ in progress]
    sides = random.sample(range(len(starts)), len(starts))
    threads = [threading.Thread(target=work, args=(*each, jobs, progress)) for each in zip(sides, starts)]
    for start, thread in zip(starts, threads):
        start.acquire()
        thread.start()
    # Without a GIL, only what an ended thread has made is freed at once by whichever thread drops it.
    maker = threading.Thread(target=jobs.extend, args=[(prepare(team) for team, _ in teams)])
    maker.start()
    maker.join()
    PATIENT[:] = [random.choice(threads).ident] * random.randrange(2)
    for start in starts:
        start.release()
    for thread in threads:
        thread.join()
    for (team, is_checked), (obj, _, results) in zip(teams, jobs):
        if is_checked:
            check(team, obj, results)


def hammer(team, end):
    """Many calls on one object."""

    def repeat(operation):
        for k in range(5000):
            attempt(operation(k % 8, loan), obj)
            if k % 100 == 0 and time.monotonic() > end:
                break

    obj, loan = prepare(team)[0], Loan()
    team[0](1, loan)
    threads = [threading.Thread(target=repeat, args=[operation]) for operation in team]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def go_on(team, is_checked, end):
    """A result that is not atomic is kept for the end, since a crash may follow."""
    warning = None
    while time.monotonic() < end:
        try:
            race([(team, is_checked and not warning)] * 100)
        except NotAtomic as error:
            warning = error
        hammer(team, min(end, time.monotonic() + 0.1))
    if warning:
        raise warning


def locked(function, lock=threading.RLock()):
    def call(*arguments):
        with lock:
            return function(*arguments)

    return call


# As a control, `python SCRIPT ROUNDS locked` makes the same calls one at a time.
if sys.argv[2:] == ["locked"]:
    attempt = locked(attempt)
HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
if ROUNDS == 1:
    race(TEAMS)
else:
    go_on(*TEAMS[0], time.monotonic() + ROUNDS / 50)
'''


def observing(observers: list[Operation]) -> str:
    names = [f"observe_{number}" for number in range(len(observers))]
    definitions = "".join(each.definition(name) for each, name in zip(observers, names))
    return f"{definitions}OBSERVERS = [{', '.join(names)}]\n\n\n"
