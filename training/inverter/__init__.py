"""Training of the open-switch classifier, and the simulators that make its data."""
