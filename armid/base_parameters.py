"""The combinations of parameters that any torque measurement could determine (Gautier 1991)."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from armid import inertia, joint_terms
from armid.arrays import Array, Indices
from armid.dynamics import rigid_regressor
from armid.regressor import random_states, with_joint_columns
from armid.robot import Robot

# Of a column's RMS at generic states. Angles rounded to 1.57 leave less than this, and real columns far more.
_RANK_TOLERANCE = 2e-3
# Offered in this order, so that mass and what lies along a joint's axis are regrouped into the link before.
_PREFERENCE = (9, 4, 5, 7, 8, 1, 2, 6, 3, 0)


@dataclass(frozen=True, eq=False)
class Base:
    """Base parameters = `grouping` @ parameter vector, and their regressor is the columns `independent`."""

    independent: Indices
    grouping: Array


def parameter_names(robot: Robot) -> list[str]:
    """A name for each entry of a parameter vector, such as `mx2` or `coulomb5`. Links and joints count from 1."""
    numbers = range(1, robot.n + 1)
    inertials = [f"{name}{j}" for j in numbers for name in inertia.NAMES]
    return inertials + [f"{name}{j}" for name in joint_terms.COLUMNS for j in numbers]


def parameter_units(robot: Robot) -> list[str]:
    """The unit of each entry of a parameter vector."""
    turning = {"armature": "kg m^2", "load": "1", "sublinear": "Nm/sqrt(rad/s)", "viscous": "Nm s/rad"}
    sliding = {"armature": "kg", "load": "1", "sublinear": "N/sqrt(m/s)", "viscous": "N s/m"}
    return [*inertia.UNITS] * robot.n + [
        sliding.get(name.split("_")[0], "N") if kind == "prismatic" else turning.get(name.split("_")[0], "Nm")
        for name in joint_terms.COLUMNS
        for kind in robot.kinds
    ]


def find_base(robot: Robot, terms: Collection[str] = ()) -> Base:
    """Base parameters of the rigid links, together with those of the textbook joint terms that are named."""
    n, (q, v, a) = robot.n, random_states(robot, 200)
    names = [name for name in joint_terms.TEXTBOOK if name in terms]
    extra = joint_terms.columns(q, v, a, 0 * q, joint_terms.sharp(n), names)
    matrix = with_joint_columns(rigid_regressor(robot, q, v, a), extra).reshape(200 * n, -1) / np.sqrt(200)
    tolerance = _RANK_TOLERANCE * np.linalg.norm(matrix, axis=0).max()
    basis, chosen = np.zeros((len(matrix), 0)), []
    for k in [10 * j + k for j in range(n) for k in _PREFERENCE] + list(range(10 * n, 14 * n)):
        rest = matrix[:, k] - basis @ (basis.T @ matrix[:, k])
        if np.linalg.norm(rest) > tolerance:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            chosen.append(k)
    independent = np.sort(chosen)
    grouping = np.linalg.lstsq(matrix[:, independent], matrix)[0]
    return Base(independent, np.where(abs(grouping) > 1e-10, grouping, 0))


def formula(row: Array, lead: int, names: list[str]) -> str:
    """One base parameter in readable form, such as `Izz1 + Iyy2 + 0.0068 m3`."""
    text = names[lead]
    for k in np.flatnonzero(abs(row) > 5e-5):
        if k != lead:
            size = f"{abs(row[k]):.3g} "
            text += f" {'+' if row[k] > 0 else '-'} {'' if size == '1 ' else size}{names[k]}"
    return text


def unobservable_in_words(robot: Robot, base: Base) -> list[str]:
    """What no torque log of this arm can show, whatever the motion."""
    sentences, names = [], parameter_names(robot)
    silent = abs(base.grouping[:, : 10 * robot.n]).max(0) < 5e-5
    for j, link in enumerate(robot.links):
        if own := [names[k] for k in range(10 * j, 10 * j + 10) if silent[k]]:
            sentences.append(f"Link {j + 1} ({link}): {', '.join(own)} never reach any joint's torque.")
    for j in range(1, robot.n):
        pair = f"links {j} and {j + 1}"
        if robot.kinds[j] == "prismatic":
            sentences.append(f"Rotational inertia moved between {pair} changes nothing, since they turn together.")
        else:
            sentences.append(f"Mass moved between {pair} along their joint axis changes nothing.")
    for j in range(robot.n):
        k = joint_terms.block(robot.n, "armature").start + j
        if k not in base.independent and base.grouping[:, k].any():
            sentences.append(f"The rotor of joint {j + 1} acts exactly like link inertia, so only their sum is seen.")
    return sentences
