# expect: clean
"""as_completed keeps futures in a set, so the order of its work depends on their addresses."""

from concurrent.futures import ThreadPoolExecutor, as_completed

with ThreadPoolExecutor(3) as pool:
    futures = [pool.submit(pow, number, 2) for number in range(6)]
    assert sorted(future.result() for future in as_completed(futures, timeout=30)) == [0, 1, 4, 9, 16, 25]
