"""Run some of the kernels on the standard library's arrays, and show their results."""

import sys
from array import array

import cubinet_kernels as kernels


def matrix(*rows: list[float]) -> "memoryview[float]":
    values = array("d", [value for row in rows for value in row])
    return memoryview(values).cast("B").cast("d", (len(rows), len(rows[0])))


def show(call: str, result: object) -> None:
    print(f"{call:<46} {result}")


def demonstrate() -> None:
    x, y = array("f", [1, 2, 3]), array("f", [10, 20, 30])
    kernels.axpy(2.0, x, y)
    show("axpy(2, [1, 2, 3], [10, 20, 30])", y.tolist())

    numbers = array("q", range(1, 100_001))
    show("sum(1 .. 100000)", kernels.sum(numbers))
    show("min and max(1 .. 100000)", (kernels.min(numbers), kernels.max(numbers)))
    kernels.cumsum(numbers, numbers)
    show("cumsum(1 .. 100000)", f"{numbers[:4].tolist()} ... {numbers[-1]}")

    counts = array("q", [0] * 4)
    kernels.histogram(array("d", [(i / 1000) ** 2 for i in range(1000)]), 0, 1, counts)
    show("histogram(1000 squares in [0, 1), 4 bins)", counts.tolist())

    a, out = matrix([1, 2], [3, 4]), matrix([0, 0], [0, 0])
    kernels.transpose(a, out)
    show("transpose([[1, 2], [3, 4]])", out.tolist())
    kernels.matmul(a, a, out)
    show("matmul([[1, 2], [3, 4]], itself)", out.tolist())
    points = matrix([0, 0], [3, 4])
    kernels.pairwise_distances(points, points, out)
    show("pairwise_distances([[0, 0], [3, 4]], itself)", out.tolist())


if __name__ == "__main__":
    try:
        demonstrate()
    except RuntimeError as error:  # this machine can run none of the wheel's architectures
        sys.exit(str(error))
