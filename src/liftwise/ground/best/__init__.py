"""The best world of a network."""
