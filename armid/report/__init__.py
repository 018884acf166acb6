"""Results as pages that work offline, and as tables."""
