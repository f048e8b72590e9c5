"""Control: sorts each row; nothing here has lanes."""


def build(jit):
    @jit
    def insertion_sort(rows):
        for row in rows:
            for i in range(1, row.size):
                key, j = row[i], i - 1
                while j >= 0 and row[j] > key:
                    row[j + 1] = row[j]
                    j -= 1
                row[j + 1] = key

    return insertion_sort


def make_args(rng):
    return (rng.random((100, 30)),)
