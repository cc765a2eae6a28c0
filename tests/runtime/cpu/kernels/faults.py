from numba import cuda


@cuda.jit("(i8[::1], i8, i8)")
def stuck(out, block, how):
    if cuda.blockIdx.y == block and cuda.threadIdx.x == 35:
        if how == 0:
            cuda.syncwarp()
        elif how == 1:
            cuda.syncthreads_count(1)
        else:
            cuda.syncwarp(0b11000)
    if how == 2 and cuda.blockIdx.y == block and cuda.threadIdx.x == 36:
        cuda.syncwarp(0b111000)
    cuda.syncthreads()
    out[cuda.blockIdx.y] = 1


@cuda.jit("(i8,)")
def stuck_grid(leaving):
    if cuda.blockIdx.x != leaving:
        cuda.cg.this_grid().sync()


@cuda.jit("(i8[:, ::1],)", debug=True, opt=False)
def checked(data):
    x, y = cuda.grid(2)
    if data[y, x] < 0:
        raise ValueError("negative")
    cuda.syncthreads()
    data[y, x] = 60 // data[y, x]


@cuda.jit("(i8, f4, u8)")
def speak(count, real, big):
    if cuda.grid(1) < count:
        print("100% é @function.1( addrspace(3)", -cuda.grid(1), real, big, real > 0, cuda.blockDim)


@cuda.jit("(i4[::1],)")
def until_told(flags):
    """Each block announces itself, and holds its core until the last flag is set."""
    cuda.atomic.exch(flags, cuda.blockIdx.x, 1)
    while cuda.atomic.add(flags, flags.size - 1, 0) == 0:
        pass


@cuda.jit("(i4[::1],)")
def sleep_until_told(flag):
    while cuda.atomic.add(flag, 0, 0) == 0:
        cuda.nanosleep(100)


@cuda.jit("(i8[::1],)")
def mark_last(out):
    if cuda.blockIdx.x == cuda.gridDim.x - 1 and cuda.blockIdx.y == cuda.gridDim.y - 1:
        out[0] = cuda.grid(1)


@cuda.jit("(i8[::1],)", launch_bounds=96)
def bounded(out):
    out[0] = cuda.blockDim.x
