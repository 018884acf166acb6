"""What a simulator needs of a fit: each of Newton's fields with its bounds, spread and correlations."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg

from armid import inertia
from armid.arrays import Array, Mask, require_shapes
from armid.draws import truncated_draws
from armid.errors import OptionError
from armid.fields import FIELDS, Spec, Transform, joint_unit
from armid.files import Saved
from armid.fit import Fit
from armid.gaussian import Posterior, Status, spread
from armid.payload import Payload
from armid.robot import Robot

BOUND = 5.0  # sigmas
JOINT_FIELDS = ("joint_armature", "joint_friction", "joint_damping")
BODY_FIELDS: dict[str, tuple[slice, Transform]] = {
    "body_mass": (slice(0, 1), "identity"),
    "body_com": (slice(1, 4), "first_moment"),
    "body_inertia": (slice(4, 10), "about_origin"),
}


def field_values(vector: Array) -> Array:
    """The 13 n numbers of the specs, in their order, from parameter vectors of shape (..., 14 n)."""
    n = vector.shape[-1] // 14
    links = inertia.body_numbers(vector[..., : 10 * n].reshape(*vector.shape[:-1], n, 10))
    return np.concatenate([links.reshape(*vector.shape[:-1], -1), vector[..., 10 * n : 13 * n]], axis=-1)


def field_jacobian(vector: Array) -> Array:
    """The (13 n, 14 n) derivative of `field_values`."""
    n = len(vector) // 14
    links = map(inertia.body_jacobian, vector[: 10 * n].reshape(n, 10))
    return np.asarray(scipy.linalg.block_diag(*links, np.eye(3 * n, 4 * n)))


@dataclass(frozen=True, eq=False, repr=False)
class Priors(Saved):
    """An arm for Newton, with its uncertainty. Make them with `make_priors`.

    Attributes:
        specs: Mass, centre and inertia of each link, then armature, friction and damping of each joint. The links are
            one realisation of what the data determined: `observed` says how far each field was seen.
        belief: The joint Gaussian of the 14 n linear parameters: ten inertials per link about its origin, then
            armature, friction, damping and the torque sensor's offset, which is no part of the arm.
        ellipsoids: See `Fit.ellipsoids`.
        cutoff: Of the fit's filter [Hz].
        delay: How much later than the positions the fitted logs' torque came [s].
        sources: Hashes of the logs that the belief already holds.
        notes: What the simulator's model loses, and where its figures come from.
        particles: Parameter vectors that sample the belief, shape (count, 14 n), if a refinement gave some.
    """

    _FORMAT = "armid.priors"

    robot: Robot
    specs: tuple[Spec, ...]
    belief: Posterior
    ellipsoids: Array
    cutoff: float
    delay: float
    sources: tuple[str, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    particles: Array | None = None

    def __post_init__(self) -> None:
        n = self.robot.n
        require_shapes(self.belief, mean=(14 * n,))
        require_shapes(self, ellipsoids=(n, 10), particles=(*np.asarray(self.particles).shape[:1], 14 * n))
        if [(s.field, *s.names) for s in self.specs] != _order(self.robot):
            raise ValueError("the specs are not those of this robot")
        if not np.allclose(self.column("mean"), field_values(self.belief.mean), rtol=1e-6, atol=1e-12):
            raise ValueError("a spec's mean differs from the belief's. Only bounds may be edited")
        if not self.feasible(self.belief.mean):
            raise ValueError("the estimate is not physically consistent")

    def __repr__(self) -> str:
        seen = sum(spec.observed == "observed" for spec in self.specs)
        return f"Priors({self.robot.name!r}, {seen} of {len(self.specs)} fields observed)"

    def column(self, name: str) -> Array:
        """The `lower`, `upper`, `mean` or `std` of all specs, shape (13 n,)."""
        return np.concatenate([getattr(spec, name) for spec in self.specs])

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """On `field_values`, with room for rounding."""
        room = 1e-9 * abs(self.column("mean"))
        return self.column("lower") - room, self.column("upper") + room

    @property
    def inertials(self) -> Array:
        """The estimated links, about their origins, shape (n, 10)."""
        return self.belief.mean[: 10 * self.robot.n].reshape(-1, 10)

    @property
    def joint_terms(self) -> Array:
        """The estimated armature, friction and damping, shape (3, n)."""
        return self.belief.mean[10 * self.robot.n : 13 * self.robot.n].reshape(3, -1)

    def links_hold(self, links: Array) -> Mask:
        """For inertials (..., n, 10), whether each link is physical, inside its ellipsoid and within its bounds."""
        lower, upper = (bound[: 10 * self.robot.n].reshape(-1, 10) for bound in self.bounds)
        values = inertia.body_numbers(links)
        inside = ((values >= lower) & (values <= upper)).all(-1) & ((links * self.ellipsoids).sum(-1) >= 0)
        return np.asarray(inside & inertia.is_physical(links))

    def feasible(self, vectors: Array) -> Mask:
        """Whether each parameter vector is a real arm within the bounds."""
        n, (lower, upper) = self.robot.n, self.bounds
        joints = vectors[..., 10 * n : 13 * n]
        inside = ((joints >= lower[10 * n :]) & (joints <= upper[10 * n :])).all(-1)
        return np.asarray(inside & self.links_hold(vectors[..., : 10 * n].reshape(*vectors.shape[:-1], n, 10)).all(-1))

    def draw(self, count: int, *, seed: int = 0) -> Array:
        """Feasible parameter vectors that keep the correlations, and so the torques, shape (count, 14 n)."""
        if not 1 <= count <= 1_000_000 or seed < 0:
            raise OptionError(f"Draw between 1 and a million arms with a seed of 0 or more, not {count} with {seed}.")
        return truncated_draws(self.belief.mean, self.belief.covariance, self.robot.n, self.feasible, count, seed)

    def updated(self, belief: Posterior, *, keep_bounds: bool = False) -> "Priors":
        """These priors with another belief, and specs to match."""
        specs = make_specs(self.robot, belief)
        if keep_bounds:
            specs = tuple(
                replace(new, lower=np.minimum(old.lower, new.mean), upper=np.maximum(old.upper, new.mean))
                for new, old in zip(specs, self.specs, strict=True)
            )
        return replace(self, belief=belief, specs=specs, particles=None)


def _order(robot: Robot) -> list[tuple[str, str]]:
    bodies = [(field, link) for link in robot.links for field in BODY_FIELDS]
    return bodies + [(field, joint) for field in JOINT_FIELDS for joint in robot.joints]


def _together(statuses: list[Status]) -> Status:
    return statuses[0] if len(set(statuses)) == 1 else "partly observed"


def make_specs(robot: Robot, belief: Posterior) -> tuple[Spec, ...]:
    """Each field's marginal, linearised at the estimate."""
    n, rows, mean = robot.n, field_jacobian(belief.mean), field_values(belief.mean)
    std, status, specs, start = spread(rows, belief.covariance), belief.status(rows), [], 0
    for field, name in _order(robot):
        kind, part = FIELDS[field], slice(start, start := start + FIELDS[field].size)
        lower, upper = mean[part] - BOUND * std[part], mean[part] + BOUND * std[part]
        positive = np.isin(np.arange(kind.size), (0, 2, 5)) & (field != "body_com")
        lower = np.where(positive, np.maximum(lower, 0.02 * mean[part] * (kind.owner == "body")), lower)
        unit = kind.unit if kind.owner == "body" else joint_unit(field, robot.kinds[part.start % n])
        transform = BODY_FIELDS[field][1] if field in BODY_FIELDS else "identity"
        figures = lower, upper, mean[part], std[part]
        specs.append(Spec(field, (name,), unit, transform, *figures, kind.notify, _together(status[part])))
    return tuple(specs)


def with_independent(belief: Posterior, part: slice, mean: Array, std: Array) -> Posterior:
    """The belief with some entries replaced by values that no data has touched."""
    arrays = [np.array(x) for x in (belief.mean, belief.covariance, belief.prior_mean, belief.prior_covariance)]
    for centre, covariance in (arrays[:2], arrays[2:]):
        covariance[part], covariance[:, part] = 0, 0
        centre[part], covariance[part, part] = mean, np.diag(std**2)
    return Posterior(*arrays)


def _with_payload(robot: Robot, belief: Posterior, payload: Payload) -> Posterior:
    if payload.robot.joints != robot.joints:
        raise OptionError(f"The payload was found on {payload.robot.name}, not on {robot.name}. Pass this arm's.")
    last, to_link = slice(10 * robot.n - 10, 10 * robot.n), inertia.moved(np.eye(10), robot.flange).T
    mean, covariance, prior_mean, prior_covariance = (np.array(x) for x in vars(belief).values())
    mean[last] = inertia.changed_by(mean[last], to_link @ payload.inertials)
    covariance[last, last] += (own := to_link @ payload.covariance @ to_link.T)
    size = to_link * abs(payload.mass) * 0.1 ** np.r_[0, 1, 1, 1, [2] * 6]  # a tool of that mass, before its data
    prior_covariance[last, last] += own + size @ size.T
    return Posterior(mean, covariance, prior_mean, prior_covariance)


def make_priors(fit: Fit, *, payload: Payload | None = None) -> Priors:
    """Newton's fields from a fit: the best fit of Newton's own model to the data, which knows less about friction.

    A payload that was found against this fit becomes part of the last link.
    """
    if not isinstance(fit, Fit):
        raise OptionError(f"Priors are made from a fit, not a {type(fit).__name__}. Call `identify` first.")
    ellipsoids = np.array(fit.ellipsoids)
    robot, n, belief, errors = fit.robot, fit.robot.n, fit.simulator, fit.errors
    notes = [
        f"With only Coulomb and viscous friction, as Newton has it, the torque error is "
        f"{errors.relative('simulator'):.1%}. With the whole model it is {errors.relative('fitted'):.1%}."
    ]
    if robot.torque_source == "link":
        rotor = np.zeros(n) if robot.armature is None else robot.armature
        belief = with_independent(belief, slice(10 * n, 11 * n), rotor, 0.3 * rotor)
        origin = "no datasheet gives it, so it is zero" if robot.armature is None else "armature is the datasheet's"
        notes.append(f"Link-side sensors see neither the rotors nor the motors' friction: {origin}.")
    if payload is not None and payload.found:
        belief, ellipsoids[-1] = _with_payload(robot, belief, payload), 0
        notes.append(f"{robot.links[-1]} includes the payload: {payload.verdict}")
    return Priors(
        robot=robot,
        specs=make_specs(robot, belief),
        belief=belief,
        ellipsoids=ellipsoids,
        cutoff=fit.choices.cutoff,
        delay=float(np.mean([log.delay for log in fit.logs])),
        sources=tuple(log.sha256 for log in fit.logs),
        notes=tuple(notes),
        warnings=fit.warnings,
    )
