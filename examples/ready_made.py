"""Design trajectories as the ready-made ones under excitation/ were.

Usage: ready_made.py OUT_DIR [ROBOT ...]
"""

import sys
from pathlib import Path

import armid
from armid.description.loading import builtin_robots

for name in sys.argv[2:] or builtin_robots():
    robot = armid.load_robot(name)
    loaded = armid.load_robot(name, tool=[robot.rated_payload, 0, 0, 0.08])
    for purpose, arm in (("identification", robot), ("validation", robot), ("payload", loaded)):
        armid.design_excitation(arm, purpose=purpose).save(Path(sys.argv[1]) / name / f"{purpose}.json")
