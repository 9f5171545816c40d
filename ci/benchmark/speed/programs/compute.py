"""Python that only computes: calls, loops, arithmetic, strings and containers. Arguments: threads, rounds."""

import sys
import threading


def collatz_length(number: int) -> int:
    length = 1
    while number != 1:
        number = 3 * number + 1 if number % 2 else number // 2
        length += 1
    return length


def work(rounds: int) -> None:
    for first in range(rounds):
        lengths = {f"n{number}": collatz_length(number) for number in range(first + 1, first + 11)}
        assert len(sorted(lengths.items(), key=lambda item: item[1])) == 10


count, rounds = map(int, sys.argv[1:])
others = [threading.Thread(target=work, args=(rounds // count,)) for _ in range(count - 1)]
for thread in others:
    thread.start()
work(rounds // count)
for thread in others:
    thread.join()
