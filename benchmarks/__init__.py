"""Run one from the repository's root, as `python -m benchmarks.NAME`. docs/benchmarks.md has the figures."""

import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the armid command sets it


def real_log(run):
    """The robot and the recording of a run such as "ur10e/fourier_a", in the folder that ARMID_LOGS names."""
    from tests.test_real_logs import read

    if "ARMID_LOGS" not in os.environ:
        raise SystemExit("This benchmark needs the real recordings. Set ARMID_LOGS to their folder.")
    return read(Path(os.environ["ARMID_LOGS"]), run)
