import os
import sys

import numpy as np
import traps
from numba.cuda.core import event

x = np.full(1, 2.0)
traps.run_power(x, 3)
for order in 2, 3:
    traps.run_reordered(x, order)
traps.Simulation(3).step(x, (np.float32(1), np.ones((2, 2), "i4")))
traps.state.scale, traps.state.text = 5, "x[0] = 2"
traps.make_scaled()[1, 1](x)
traps.make_from_text()[1, 1](x)
traps.fall[1, 1](x)
traps.annotated[1, 1](x)
traps.work_on()


class Spy(event.Listener):
    def on_start(self, event):
        traps.state.profiled.append(sys.getprofile())

    on_end = on_start


with event.install_listener("numba-cuda:compiler_lock", Spy()):
    traps.make_eager(4)
if not os.environ.get("NUMBA_ENABLE_CUDASIM"):
    traps.make_ufunc()(x)
print(len(traps.state.profiled), any(traps.state.profiled))
