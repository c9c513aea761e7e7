"""A device's state is derived in one way, from the facts that stand, the policy and the date."""
