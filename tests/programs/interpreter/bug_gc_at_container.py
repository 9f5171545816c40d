# expect: exception
"""log() allocates a container, so a collection can run the finalizer in the middle of a transfer."""

source, target, mismatches = 10**6, 0, []


class Auditor:
    def __del__(self) -> None:
        if source + target != 10**6:
            mismatches.append(source + target)


def log(amount: int) -> object:
    return str({amount})


def transfer() -> None:
    global source, target
    while target < 20_000:
        source -= 1000
        log(1000)
        target += 1000


auditor = Auditor()
auditor.me = auditor
del auditor
transfer()
assert not mismatches
