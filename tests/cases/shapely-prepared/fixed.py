"""Threads test which roads cross one region, which is not prepared and so keeps no state."""

from concurrent.futures import ThreadPoolExecutor

import shapely

SEGMENTS = 16
ROADS = 10


class Map:
    def __init__(self) -> None:
        self.region = shapely.Point(0, 0).buffer(10, quad_segs=SEGMENTS)
        offsets = [n / ROADS for n in range(ROADS)]
        self.crossing = [shapely.LineString([(-20, offset), (20, offset)]) for offset in offsets]
        self.outside = [shapely.LineString([(9 + offset, 8), (8, 9 + offset)]) for offset in offsets]

    def check_crossing(self) -> None:
        assert shapely.intersects(self.region, self.crossing).all()

    def check_outside(self) -> None:
        assert not shapely.intersects(self.region, self.outside).any()


def main() -> None:
    area = Map()
    with ThreadPoolExecutor(2) as pool:
        for job in [pool.submit(area.check_crossing), pool.submit(area.check_outside)]:
            job.result()


if __name__ == "__main__":
    main()
