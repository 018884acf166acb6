"""Trajectories that say the most about an arm, and are safe to run."""
