"""The refinement toolbox: a parameter map, experiments, a batched evaluator and an optimiser, combined freely."""

from typing import TYPE_CHECKING

from armid import lazy

if TYPE_CHECKING:
    from armid.readers.sensors import read_forces, read_poses
    from armid.rollout.arm_experiments import replay, tracking
    from armid.rollout.calibration import calibrate
    from armid.rollout.clocks import align_clocks
    from armid.rollout.experiment import Observation
    from armid.rollout.objects import object_experiment, object_parameters
    from armid.rollout.observations import link_pose, wrist_wrench
    from armid.rollout.parameters import arm_parameters, parameter
    from armid.rollout.refinement import refined_priors

__all__ = [
    "Observation",
    "align_clocks",
    "arm_parameters",
    "calibrate",
    "link_pose",
    "object_experiment",
    "object_parameters",
    "parameter",
    "read_forces",
    "read_poses",
    "refined_priors",
    "replay",
    "tracking",
    "wrist_wrench",
]
_HOMES = {
    "readers.sensors": ("read_forces", "read_poses"),
    "rollout.arm_experiments": ("replay", "tracking"),
    "rollout.calibration": ("calibrate",),
    "rollout.clocks": ("align_clocks",),
    "rollout.experiment": ("Observation",),
    "rollout.objects": ("object_experiment", "object_parameters"),
    "rollout.observations": ("link_pose", "wrist_wrench"),
    "rollout.parameters": ("arm_parameters", "parameter"),
    "rollout.refinement": ("refined_priors",),
}
if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy.importer(__name__, _HOMES), lambda: list(__all__)
