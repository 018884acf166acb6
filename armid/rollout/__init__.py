"""The refinement toolbox: a parameter map, experiments, a batched evaluator and an optimiser, combined freely."""
