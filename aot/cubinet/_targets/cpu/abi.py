"""What compiled kernels and the scheduler share. native/cpu/abi.h is the other side."""

from enum import IntEnum

WARP_SIZE = 32
MAX_THREADS = 1024
MAX_STATIC_SHARED = 227 * 1024
MAX_LOCAL = 512 * 1024

BLOCK_SIZE = 64  # bytes of a cpu_block
CONTEXT_SIZE = 88


class Context(IntEnum):
    """Offsets in what a running thread knows: a copy of its cpu_block, then its own part."""

    CTAID = 0
    NTID = 12
    NCTAID = 24
    DYNAMIC_SHARED = 36
    SHARED = 40
    PARAMETERS = 48
    RAISED = 56
    THREAD = 64  # its cpu_thread, if it can wait
    TID = 72
    RANK = 84  # its position in the block, x fastest


class Thread(IntEnum):
    """Offsets in a cpu_thread."""

    VALUE = 0
    WAIT = 8
    MASK = 12
    ARGUMENT = 16
    RESULT = 20
    MEMBERS = 24
    INDEX = 28
    HANDLE = 40


class Wait(IntEnum):
    START = 0
    EXITED = 1
    PAUSE = 2
    CONVERGE = 3
    GRID = 4
    SYNCTHREADS = 5
    COUNT = 6
    SYNCWARP = 7
    SHUFFLE = 8
    VOTE = 9
    MATCH = 10


# The globals `<entry>__<name>__` of a debug kernel, in the order of cpu_raised.
RAISED = ("errcode", "tidx", "tidy", "tidz", "ctaidx", "ctaidy", "ctaidz")

ROUNDING_MODES = ("rn", "rz", "rd", "ru")

# Functions that stand for something which a later stage fills in.
GET_CONTEXT = "cubinet.context"  # the address of the thread's context
SUSPEND = "cubinet.suspend"  # return to the scheduler
PLACE = "cubinet.place"  # this call's place in program order
KERNEL = "cubinet.kernel"
