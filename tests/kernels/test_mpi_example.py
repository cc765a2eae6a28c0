"""examples/mpi_slab.py on several ranks."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "mpi_slab.py"
MPIRUN = shutil.which("mpirun", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
# Open MPI otherwise refuses to run in a container, or on more ranks than cores.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@pytest.mark.skipif(not (MPIRUN and importlib.util.find_spec("mpi4py")), reason="needs mpi4py")
@pytest.mark.parametrize(
    ("device", "where"), [("cpu", "CPU"), pytest.param("cuda", "NVIDIA", marks=pytest.mark.gpu)]
)
def test_ranks_share_the_histories_and_find_the_analytic_transmission(site, device, where):
    command = [MPIRUN, "-n", "3", sys.executable, "-m", "mpi4py", EXAMPLE, "--histories", "1000000"]
    environment = {**os.environ, **OPEN_MPI, "PYTHONPATH": str(site), "CUBINET_DEVICE": device}
    output = subprocess.check_output(command, env=environment, text=True, timeout=120)
    ranks = re.findall(rf"(?i){where}.*: ([\d,]+) of ([\d,]+) transmitted", output)
    assert [share for _, share in ranks] == ["333,334", "333,333", "333,333"]
    assert len({transmitted for transmitted, _ in ranks}) == 3  # from different random numbers
    measured = float(re.search(r"transmission (\S+)", output)[1])
    assert measured == pytest.approx(0.135335, abs=0.0015)
