"""The peer of `commands`: the least that a script must do, with no checks and no report. Usage: URDF LOG."""

import sys

import numpy as np
import pandas as pd
import pinocchio as pin
import scipy.signal

model, log = pin.buildModelFromUrdf(sys.argv[1]), pd.read_csv(sys.argv[2])
step, data = np.median(np.diff(log.time)), model.createData()
low_pass = scipy.signal.butter(4, 5, fs=1 / step, output="sos")
q, tau = (scipy.signal.sosfiltfilt(low_pass, log.filter(regex=x), axis=0) for x in (r"^q\d", r"^(tau|i)\d"))
v = np.gradient(q, step, axis=0)
q, v, a, tau = (np.array(x[:: round(0.02 / step)], order="C") for x in (q, v, np.gradient(v, step, axis=0), tau))
rows = [
    np.hstack([pin.computeJointTorqueRegressor(model, data, x, y, z), *map(np.diag, (z, y, np.sign(y), 1 + 0 * y))])
    for x, y, z in zip(q, v, a, strict=True)
]
print(np.linalg.lstsq(np.vstack(rows), tau.ravel(), rcond=1e-8)[0])
