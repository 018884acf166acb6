import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: the tests already use every core

import pytest

import armid
from armid.cli import main
from tests.synthetic import Arm, urdf_xml


@pytest.fixture(scope="session")
def logs():
    """The folder of real recordings."""
    if not (folder := os.environ.get("ARMID_LOGS")):
        pytest.skip("ARMID_LOGS does not name the folder of real recordings")
    return Path(folder)


def _fitted(name):
    arm = Arm(name)
    arm.fit = armid.identify(arm.robot, [arm.log])
    arm.priors = armid.make_priors(arm.fit)
    return arm


@pytest.fixture(scope="session")
def ur():
    """An arm with motor-side torque."""
    return _fitted("ur10e")


@pytest.fixture(scope="session")
def franka():
    """An arm with link-side torque."""
    return _fitted("fr3")


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """An arm from a bare URDF, with a revolute, a continuous and a prismatic joint."""
    (path := tmp_path_factory.mktemp("small") / "small.urdf").write_text(urdf_xml())
    arm = _fitted(armid.load_robot(path))
    arm.file = path
    return arm


@pytest.fixture
def load(tmp_path):
    """Load a URDF's text."""

    def from_text(text, **options):
        (tmp_path / "arm.urdf").write_text(text)
        return armid.load_robot(tmp_path / "arm.urdf", **options)

    return from_text


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Gives its status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return run
