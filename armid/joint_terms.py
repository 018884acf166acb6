"""The torque that a joint adds to rigid-body dynamics: rotor, friction and sensor error. Linear in its coefficients.

Every friction column has the sign of the velocity, and every friction coefficient is kept at or above zero. So friction
dissipates at any speed and load, however far from the data.

A parameter vector holds the ten inertials of each link, and then each column's coefficient for all n joints.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from armid.arrays import Array

COLUMNS = {
    "armature": "armature",
    "coulomb": "coulomb",
    "viscous": "viscous",
    "offset": "offset",
    "load": "load",
    "sublinear": "sublinear",
    "stribeck": "stribeck",
    "viscous_forward": "asymmetry",
    "viscous_backward": "asymmetry",
    "sin_q": "ripple",
    "cos_q": "ripple",
    "sin_2q": "ripple",
    "cos_2q": "ripple",
}
"""Each column, and the term under which a user turns it on or off."""

TEXTBOOK = ("armature", "coulomb", "viscous", "offset")
OPTIONAL = ("load", "sublinear", "stribeck", "asymmetry", "ripple")
FRICTION = ("coulomb", "viscous", "load", "sublinear", "stribeck", "viscous_forward", "viscous_backward")
STRIBECK_SPEED = 0.1  # rad/s


@dataclass(frozen=True, eq=False)
class Transition:
    """How each joint's dry friction changes sign. Shapes (n,).

    Attributes:
        width: Speed [rad/s] over which it rises, as tanh(v / width).
        presliding: Travel [rad] after a reversal over which it builds up (Dahl 1968). At constant acceleration the
            travel since the reversal is v^2 / (2 |a|), so the law needs no memory.
    """

    width: Array
    presliding: Array

    def direction(self, v: Array, a: Array) -> Array:
        """A smooth sign of the velocity, shape (N, n)."""
        travel = v * v / (2 * abs(a) * self.presliding + 1e-30)
        return np.asarray(np.tanh(v / self.width) * np.where(v * a > 0, -np.expm1(-np.minimum(travel, 50)), 1.0))


def sharp(n: int) -> Transition:
    """Plain Coulomb friction, as simulators have it."""
    return Transition(np.full(n, 1e-3), np.zeros(n))


def block(n: int, column: str) -> slice:
    """Where a column's n coefficients lie in a parameter vector."""
    start = (10 + list(COLUMNS).index(column)) * n
    return slice(start, start + n)


def parameter_count(n: int) -> int:
    """The length of a parameter vector."""
    return (10 + len(COLUMNS)) * n


def columns(
    q: Array, v: Array, a: Array, load: Array, transition: Transition, names: Collection[str] = COLUMNS
) -> Iterator[tuple[str, Array]]:
    """The named columns, each of shape (N, n). `load` is the rigid-body torque that the gears carry [Nm]."""
    direction = transition.direction(v, a)
    laws = {
        "armature": lambda: a,
        "coulomb": lambda: direction,
        "viscous": lambda: v,
        "offset": lambda: np.ones_like(v),
        "load": lambda: direction * abs(load),
        "sublinear": lambda: direction * np.sqrt(abs(v)),
        "stribeck": lambda: direction * np.exp(-abs(v) / STRIBECK_SPEED),
        "viscous_forward": lambda: np.maximum(v, 0),
        "viscous_backward": lambda: np.minimum(v, 0),
        "sin_q": lambda: np.sin(q),
        "cos_q": lambda: np.cos(q),
        "sin_2q": lambda: np.sin(2 * q),
        "cos_2q": lambda: np.cos(2 * q),
    }
    for name in names:
        yield name, laws[name]()  # type: ignore[no-untyped-call]


def joint_torque(
    parameters: Array,
    q: Array,
    v: Array,
    a: Array,
    load: Array,
    transition: Transition,
    names: Collection[str] = COLUMNS,
) -> Array:
    """The sum of the named columns, each times its coefficients [Nm], shape (N, n)."""
    n, total = q.shape[1], np.zeros(q.shape)
    used = [name for name in names if parameters[block(n, name)].any()]
    for name, column in columns(q, v, a, load, transition, used):
        total += column * parameters[block(n, name)]
    return total
