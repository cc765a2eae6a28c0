"""Word the errors of a launch that is refused before anything runs. C names the reason."""

import reprlib
import string
from collections.abc import Sequence

from ..errors import LimitError
from ..interfaces import name_of_place
from ..kernel import Kernel, extents_of

_WRITTEN = "{argument} is written by the kernel, but"
_REASONS: dict[str, tuple[type[Exception], str]] = {
    # The configuration. Where Numba has the same error, the class and the key words are its own.
    "no_config": (
        ValueError,
        "Kernel launch configuration was not specified. Write {kernel}[grid, block](...) or "
        "{kernel}.forall(n)(...), or declare `over` or `grid` for the kernel.",
    ),
    "config_count": (
        ValueError,
        "the brackets must specify at least the griddim and blockdim, and at most a stream and "
        "shared memory as well, but they hold {0} item(s).",
    ),
    "forall_usage": (TypeError, "the call is forall(ntasks, tpb=0, stream=0, sharedmem=0)."),
    "not_sizes": (TypeError, "{0} must be a sequence of integers, got {1!r}, or be one integer."),
    "dimension_count": (ValueError, "{0} must be a sequence of 1, 2 or 3 integers, got {1!r}."),
    "not_integer": (TypeError, "{0} must be an integer, not {1!r}."),
    "negative_tasks": (ValueError, "Can't create ForAll with negative task count: {0!r}."),
    "grid_range": (ValueError, "the grid {0!r} is out of range: {1} must be from 0 to {2}."),
    "block_range": (
        ValueError,
        "the block {0!r} is out of range: a block has from 1 to {1} threads, at most {2} in z.",
    ),
    "wrong_block": (ValueError, "the kernel needs the block {1}, not {0!r}."),
    "shared_range": (ValueError, "{0!r} is not a possible number of bytes of shared memory."),
    "not_stream": (
        TypeError,
        "{0!r} is not a stream. Give a handle as an integer, a PyTorch, CuPy or Numba stream, or "
        "an object with __cuda_stream__.",
    ),
    "stream_range": (ValueError, "{0!r} is not the handle of a stream."),
    # The argument list
    "too_many": (TypeError, "it takes {0} argument(s), but {1} were given."),
    "missing": (TypeError, "argument '{0}' is missing."),
    "given_twice": (TypeError, "got multiple values for argument '{0}'."),
    "unknown_keyword": (TypeError, "got an unexpected keyword argument '{0}'."),
    "huge_tuple": (TypeError, "{argument} goes past {0} members in all, or {1} levels of tuples."),
    # Reading an array
    "rank": (TypeError, "{argument} has {0} axes, but the limit is {1}."),
    "impossible_shape": (ValueError, "{argument} has a negative or impossibly large size."),
    "no_data": (
        ValueError,
        "{argument} has elements but no memory: its data pointer is null, as a fake tensor's is.",
    ),
    "foreign_device": (TypeError, "{argument} is on a device of DLPack type {0}, not CUDA's."),
    "dlpack_version": (BufferError, "{argument} exports DLPack version {0}; only {1} is known."),
    "bad_capsule": (TypeError, "{argument} exported {0!r}, not an unused DLPack capsule."),
    "interface_type": (TypeError, "the __cuda_array_interface__ of {argument} is {0}, not a dict."),
    "malformed_interface": (
        TypeError,
        "the __cuda_array_interface__ of {argument} has no valid '{0}'.",
    ),
    "masked": (TypeError, "{argument} has a mask, which the kernel would ignore."),
    "negative_bit": (
        ValueError,
        "{argument} is negated lazily, so its memory has the wrong sign. Pass its resolve_neg().",
    ),
    "conjugate_bit": (
        ValueError,
        "{argument} is conjugated lazily, so its memory is not. Pass its resolve_conj().",
    ),
    "requires_grad": (
        ValueError,
        "{argument} has requires_grad set, but autograd cannot see through a kernel. Pass its "
        "detach(), or launch under torch.no_grad() or in a torch.autograd.Function, or call the "
        "kernel through its torch_op().",
    ),
    "traced": (
        RuntimeError,
        "{0} cannot see a launch, so the traced function would leave it out. Call the kernel "
        "through its torch_op(), or from a torch.library.custom_op.",
    ),
    "transformed": (
        RuntimeError,
        "{argument} belongs to {0}, so it has no memory of its own that a plain launch could use. "
        "Call the kernel through its torch_op().",
    ),
    # Checking an array
    "misaligned": (
        ValueError,
        "{argument} is misaligned: its address ({0:#x}) and strides must be multiples of {1}.",
    ),
    "read_only": (ValueError, f"{_WRITTEN} it is read-only."),
    "immutable": (
        ValueError,
        f"{_WRITTEN} a JAX array is read-only. JAX arrays serve as inputs. Call the kernel's "
        "jax_op(), or in a buffer_callback pass a result's buffer and stream=context.stream.",
    ),
    "copied": (ValueError, f"{_WRITTEN} its library exported a copy, so the result would be lost."),
    "broadcast": (ValueError, f"{_WRITTEN} it is broadcast: a stride is 0, so elements coincide."),
    "unmergeable": (
        ValueError,
        "the {0} leading axes of {argument} cannot be seen as one, since their strides are uneven. "
        "Nothing is copied silently: make the array contiguous.",
    ),
    "unsuited_output": (TypeError, "the inputs' library made an unsuitable array for {argument}."),
    "cpu_tensor": (
        TypeError,
        "{argument} is a tensor on the CPU, but the launch is on a GPU. Pass its cuda(), or its "
        "numpy() to have it copied there and back.",
    ),
    "not_device_memory": (
        ValueError,
        "{argument} is at {0:#x}, which is not CUDA memory. Has it been freed?",
    ),
    "foreign_stream": (
        ValueError,
        "the stream is on device {0}, but the arrays are on device {1}.",
    ),
    # The limits of the kernel and the device
    "block_limit": (
        ValueError,
        "a block of {0} threads is too large: the kernel's registers or launch bounds allow {1}.",
    ),
    "shared_limit": (
        ValueError,
        "{0} bytes of dynamic shared memory are too many: here the kernel's limit is {1}.",
    ),
    "nothing_fits": (
        ValueError,
        "no block fits on this GPU with {0} bytes of dynamic shared memory.",
    ),
    "automatic_grid": (
        ValueError,
        "covering {0} threads in {1} takes {2} blocks, but a grid's limit is {3}.",
    ),
    "cooperative_grid": (
        ValueError,
        "the cooperative grid {0} is too large: at most {1} blocks of {2} threads run at once.",
    ),
    "cpu_limit": (ValueError, "{0}."),
    "deadlock": (RuntimeError, "block {0} is stuck at a barrier that can never complete: {1}."),
}
# What the driver would have answered. Programs catch that to try a smaller launch.
_DRIVER_STATUSES = {
    "block_limit": (701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"),
    "cooperative_grid": (720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"),
    **dict.fromkeys(
        ["block_range", "grid_range", "shared_range", "shared_limit", "nothing_fits", "cpu_limit"],
        (1, "CUDA_ERROR_INVALID_VALUE"),
    ),
}


class _Wording(string.Formatter):
    def convert_field(self, value: object, conversion: str | None) -> object:
        return abridged(value) if conversion == "r" else value


def refusal(kernel: Kernel, place: list[int], reason: str, details: Sequence[object]) -> Exception:
    cls, template = _REASONS[reason]
    if reason == "automatic_grid" and details[0] == details[2] and "grid" in kernel._entry:
        template = "its `grid` has {2} blocks in {1}, but a grid's limit is {3}."
    argument = f"argument '{name_of_place(kernel, place)}'" if place else ""
    text = _Wording().format(template, *details, argument=argument, kernel=kernel.__name__)
    error = (LimitError if reason in _DRIVER_STATUSES else cls)(f"{kernel.__name__}(): {text}")
    if isinstance(error, LimitError):
        error.code, error.name = _DRIVER_STATUSES[reason]
    return with_reason(error, reason)


def with_reason(error: Exception, reason: str) -> Exception:
    """Mark the error, for the hook into Numba to tell refusals apart."""
    vars(error)["_reason"] = reason
    return error


def annotate(kernel: Kernel, place: list[int], error: BaseException) -> None:
    note = f"while reading argument '{name_of_place(kernel, place)}' of {kernel.__name__}()"
    if note not in getattr(error, "__notes__", ()):  # a producer may raise one object many times
        error.add_note(note)


def mixed_devices(
    kernel: Kernel, first: list[int], first_device: int, second: list[int], second_device: int
) -> Exception:
    return ValueError(
        f"{kernel.__name__}(): argument '{name_of_place(kernel, first)}' is on device "
        f"{first_device}, but '{name_of_place(kernel, second)}' is on device {second_device}."
    )


def wrong_extent(kernel: Kernel, index: int, size: int, source: int, wanted: int) -> Exception:
    extents = extents_of(kernel._entry)

    def spell(position: int, axis: int, _: object) -> str:
        name = name_of_place(kernel, [position])
        return f"argument '{name}'" if axis < 0 else f"axis {axis} of argument '{name}'"

    cause = f"it must be {wanted}"
    if source >= 0:
        cause = f"{extents[index][2]} is {wanted}, from {spell(*extents[source])}"
    shapes = ", ".join(
        f"{name}: ({', '.join(map(str, shape))})" for name, shape in kernel._entry["shapes"].items()
    )
    return ValueError(
        f"{kernel.__name__}(): {spell(*extents[index])} is {size}, but {cause}.\n  shapes: {shapes}"
    )


def wrong_batch(
    kernel: Kernel, place: list[int], axes: object, other: list[int], wanted: object
) -> Exception:
    return ValueError(
        f"{kernel.__name__}(): argument '{name_of_place(kernel, place)}' has the leading axes "
        f"{axes}, but '{name_of_place(kernel, other)}' has {wanted}."
    )


def no_extent(kernel: Kernel, axis: int) -> Exception:
    covered = kernel._entry["over"] or kernel._entry["grid"]
    return ValueError(
        f"{kernel.__name__}(): the launch covers '{covered[axis]}', which these "
        "arguments make negative or leave without a value."
    )


def abridged(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"  # str() refuses the largest
    return reprlib.repr(value)
