"""How well any real arm near the URDF explains a torque signal. Rival readings of a log compete on this score."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.optimize

from armid import inertia
from armid.arrays import Array, rms
from armid.dynamics import rigid_regressor
from armid.regressor import torque_scale
from armid.robot import Robot

REAL_SCALE = (0.6, 1.7)  # the factor by which all links together may miss the URDF


@dataclass(frozen=True, eq=False)
class Explanation:
    """A coarse fit.

    Attributes:
        score: The sum of the logarithms of the joints' residuals. Lower by log 2 halves one joint's residual.
        residual: RMS per joint [Nm].
        factors: Of the shared columns. For the usual ones: the links' scale, then a tool's mass and first moment.
        friction: RMS per joint [Nm].
    """

    score: float
    residual: Array
    factors: Array
    friction: Array


@dataclass(frozen=True, eq=False)
class Motion:
    """A few hundred smooth samples, shapes (N, n)."""

    robot: Robot
    q: Array
    v: Array
    a: Array

    def _split(self, v: Array, a: Array) -> Array:
        """The torque of the nominal links, and of a unit of a tool's mass and first moments, shape (N, n, 5)."""
        robot, matrix = self.robot, rigid_regressor(self.robot, self.q, v, a)
        tool = inertia.moved(np.eye(10)[:4], robot.flange)
        return np.concatenate([(matrix @ robot.inertials.ravel())[:, :, None], matrix[:, :, -10:] @ tool.T], axis=2)

    @cached_property
    def total(self) -> Array:
        """The columns of the whole rigid-body torque."""
        return self._split(self.v, self.a)

    @cached_property
    def weight(self) -> Array:
        """The columns of gravity alone."""
        return self._split(0 * self.v, 0 * self.a)

    def under(self, gravity: Array) -> "Motion":
        """The same motion with another gravity."""
        return replace(self, robot=replace(self.robot, gravity=np.array(gravity, dtype=float)))

    def permuted(self, order: list[int]) -> "Motion":
        """The motion if column order[j] were joint j."""
        return replace(self, q=self.q[:, order], v=self.v[:, order], a=self.a[:, order])


class Explainer:
    """Fits torque with scaled links, a tool, and each joint's friction, rotor and a small offset."""

    def __init__(self, robot: Robot) -> None:
        self.scale = torque_scale(robot)
        mass = robot.inertials[:, 0].sum()
        links = (0.05, 20.0) if any(robot.guessed) else REAL_SCALE
        self._lower = np.array([links[0], -robot.inertials[-1, 0], *[-0.1 * mass] * 3])
        self._upper = np.array([links[1], mass, *[0.1 * mass] * 3])

    def explain(self, motion: Motion, tau: Array, columns: Array | None = None, *, tool: bool = True) -> Explanation:
        """The best coarse fit. `columns` (N, n, 5) replace the motion's own; any other count has no bounds."""
        shared = motion.total if columns is None else columns
        (count, n), k = tau.shape, shared.shape[2]
        lower, upper = (self._lower, self._upper) if k == 5 else (np.full(k, -np.inf), np.full(k, np.inf))
        if not tool:
            shared, k, lower, upper = shared[:, :, :1], 1, lower[:1], upper[:1]
        own = np.stack([np.tanh(motion.v / 0.02), motion.v, motion.a, np.ones_like(tau)], axis=2)
        lower = np.r_[lower, np.outer(self.scale, [0, 0, 0, -0.15]).ravel()]
        upper = np.r_[upper, np.outer(self.scale, [np.inf, np.inf, np.inf, 0.15]).ravel()]
        # Each joint's rows shrink to a triangle, which keeps the many rival fits cheap.
        triangles = np.asarray(np.linalg.qr(np.dstack([shared, own, tau]).transpose(1, 0, 2), mode="r"))
        rows = np.zeros((n, triangles.shape[1], k + 4 * n))
        for j, triangle in enumerate(triangles / np.sqrt(count)):
            rows[j, :, :k], rows[j, :, k + 4 * j : k + 4 * j + 4] = triangle[:, :k], triangle[:, k:-1]
        target, spread = triangles[:, :, -1] / np.sqrt(count), self.scale
        floor = 0.004 * self.scale * np.linalg.norm(rms(tau)) / np.linalg.norm(self.scale)
        for _ in range(3):
            matrix = (rows / spread[:, None, None]).reshape(-1, k + 4 * n)
            x = scipy.optimize.lsq_linear(matrix, (target / spread[:, None]).ravel(), (lower, upper), method="bvls").x
            residual = np.linalg.norm(target - rows @ x, axis=1)
            spread = np.hypot(residual, floor) + 1e-12
        friction = rms((own[:, :, :2] * x[k:].reshape(n, 4)[:, :2]).sum(2))
        return Explanation(float(np.log(spread).sum()), residual, x[:k], friction)
