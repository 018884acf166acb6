"""From a built-in name, a robot.toml or a URDF to a `Robot`."""
