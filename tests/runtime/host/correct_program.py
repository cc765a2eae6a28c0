"""A correct program that takes many paths to the driver. None of them may make a failing call."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hosted import add_into, count_blocks, cuda

from support.driver import Driver

ONES = np.ones(4, "f4")


def main():
    add_into[1, 4](ONES, ONES.copy())  # a first launch, with no context
    cuda.preload()
    add_into.info()
    with cuda.gpus[0]:
        x, y = cuda.to_device(ONES), cuda.to_device(ONES)
        add_into.forall(4)(x, y)
    add_into.forall(4)(x, y)  # the context has gone again
    with ThreadPoolExecutor(1) as thread:
        thread.submit(add_into[1, 4], x, y).result()
    count_blocks.forall(1 << 20)(x)

    driver = Driver()
    with driver.on(0):
        add_into[1, 4](x, y)
    add_into[1, 4, driver.stream()](x, y)  # another library has taken the context away
    stream = cuda.stream()
    cuda.device_array(4, "f4")
    with driver.capture(int(stream)):  # of a blocking stream, which rules out the legacy one
        y.copy_to_device(cuda.device_array_like(x), stream=stream)  # in reused memory
        add_into[1, 4, stream](x, y)
        add_into[1, 4](x, cuda.device_array(4, "f4", stream=stream))
    with cuda.mapped(ONES.copy()) as mapped:
        add_into[1, 4](mapped, cuda.managed_array(4, "f4"))
    cuda.as_cuda_array(y[::2]).copy_to_host()
    cuda.close()
    add_into[1, 4](x, y)
    cuda.synchronize()


if __name__ == "__main__":
    main()
    print("done")
