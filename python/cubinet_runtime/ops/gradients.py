"""Match the arguments of a backward kernel to those of its forward kernel, by name.

    forward(x, w, eps, y, rstd)              outputs: y, rstd
    backward(dy, x, w, rstd, dx, grad_w)     outputs: dx, grad_w

An input of backward is a saved input or output of forward, under the same name, or the gradient of
an output, as `grad_y` or `dy`. An output of backward is the gradient of an input, named likewise.
A framework casts each gradient to the dtype of its input. An output whose gradient backward does
not take, as `rstd` here, is not differentiable.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from .description import REQUIRED, Operation, Parameter, inputs_of, outputs_of


class Source(NamedTuple):
    """Where an input of backward comes from."""

    role: Literal["input", "output", "gradient", "default"]  # "gradient" is that of an output
    at: int  # among forward's inputs or outputs; for "default", among backward's own inputs


class Gradients(NamedTuple):
    sources: tuple[Source, ...]  # for each input of backward
    results: tuple[int | None, ...]  # for each output of backward: forward's input, or None


def match(
    forward: Operation, backward: Operation, names: Mapping[str, str | None] | None = None
) -> Gradients:
    """`names` gives arguments of backward the names that they should have had.

    None there stands for no match: an input keeps its default, and an output is thrown away.
    """
    if not hasattr(backward, "_describe"):
        raise TypeError(f"backward must be a kernel, not {type(backward).__name__}.")
    names = dict(names or {})
    subject = f"{backward.__name__}(), as the backward of {forward.__name__}():"
    own = [each.name for each in backward.parameters]
    if unknown := [name for name in names if name not in own]:
        raise ValueError(f"{subject} `names` has {unknown[0]!r}, which is none of its arguments.")
    for kernel in forward, backward:
        if written := [each.name for each in inputs_of(kernel) if each.written]:
            raise ValueError(
                f"{subject} {kernel.__name__}() writes its argument '{written[0]}', which is not "
                "among its `outputs`. Gradients need kernels that write only their outputs."
            )
    inputs, outputs = inputs_of(forward), outputs_of(forward)
    saved = {each.name: Source("input", at) for at, each in enumerate(inputs)}
    saved |= {each.name: Source("output", at) for at, each in enumerate(outputs)}
    incoming, outgoing = _gradient_names(outputs), _gradient_names(inputs)
    used = [names.get(name, name) for name in own]

    def unmatched(argument: Parameter, choices: list[str]) -> ValueError:
        return ValueError(
            f"{subject} its {'output' if argument.output else 'input'} '{argument.name}' matches "
            f"nothing. Name it one of {', '.join(choices)}, or say which it is, as in "
            f"names={{{argument.name!r}: {next(iter(choices), None)!r}}}."
        )

    sources = []
    for at, each in enumerate(inputs_of(backward)):
        name = names.get(each.name, each.name)
        if name in saved and name in incoming and f"grad_{name[1:]}" not in used:
            raise ValueError(
                f"{subject} its input '{each.name}' could be a gradient, or the argument {name!r} "
                f"of {forward.__name__}(). Call the gradient 'grad_{outputs[incoming[name]].name}'."
            )
        if name in saved:
            sources.append(saved[name])
        elif name in incoming:
            sources.append(Source("gradient", incoming[name]))
        elif each.default is not REQUIRED and (name is None or each.kinds <= {"omitted", "none"}):
            sources.append(Source("default", at))
        else:
            raise unmatched(each, [*(n for n in incoming if n.startswith("grad_")), *saved])
    results: list[int | None] = []
    for each in outputs_of(backward):
        name = names.get(each.name, each.name)
        if name is not None and name not in outgoing:
            raise unmatched(each, [n for n in outgoing if n.startswith("grad_")])
        if name is not None and outgoing[name] in results:
            raise ValueError(f"{subject} '{each.name}' is the second gradient of one input.")
        results.append(None if name is None else outgoing[name])
    if all(source.role != "gradient" for source in sources):
        raise ValueError(f"{subject} it takes the gradient of no output.")
    if all(result is None for result in results):
        raise ValueError(f"{subject} its `outputs` hold the gradient of no input.")
    return Gradients(tuple(sources), tuple(results))


def _gradient_names(parameters: list[Parameter]) -> dict[str, int]:
    return {
        prefix + each.name: at
        for prefix in ("d", "grad_")
        for at, each in enumerate(parameters)
        if "array" in each.kinds
    }
