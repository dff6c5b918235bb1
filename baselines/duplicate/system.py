from collections.abc import Sequence

from toolkit import Row, System


class Duplicate(System):
    chunk_size = 4096

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        return [row.text for row in rows]
