"""From a problem to a network, by SQL joins."""
