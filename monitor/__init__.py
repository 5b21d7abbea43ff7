"""A classifier monitor that tells a prior shift from a model change."""
