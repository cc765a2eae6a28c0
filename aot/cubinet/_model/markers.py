"""Markers: calls that a front end emits, and that each variant expands in its own way.

That is how one lowering serves every variant. Each is a function named `PREFIX` + its name:

wrap(index, extent)          `index`, plus `extent` if it is negative
offset(index, step, so_far)  `index * step + so_far`, on the way to an element inside its array
counter.i32, counter.i64 (start, stop, step, value)
                             `value`, which is the variable of a loop over that range
c_loop(start, stop, step, span, direction)
                             true only if a 32-bit counter gets through that range unharmed

Stored captures hold these calls, so a marker never changes its meaning, and is never dropped.
"""

PREFIX = "cubinet:"
KEEP = "cubinet:keep"  # in the name of an instruction that no pass is to change
