"""A record store makes a decompressor for each read, since its readers are threads."""

from concurrent.futures import ThreadPoolExecutor

import zstandard

RECORDS = 6
LINES = 200


class Store:
    def __init__(self) -> None:
        self.records = [
            b"".join(b"row %d of %d\n" % (i * i, n) for i in range(LINES)) for n in range(RECORDS)
        ]
        self.packed = [zstandard.compress(record) for record in self.records]

    def verify(self, index: int) -> None:
        assert zstandard.ZstdDecompressor().decompress(self.packed[index]) == self.records[index]


def main() -> None:
    store = Store()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(store.verify, range(RECORDS)))


if __name__ == "__main__":
    main()
