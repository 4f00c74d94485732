"""Two-variable models under any evidence, with every pair of objects summed out.

Given each object's *cell*, the setting of its own atoms that others can see, pairs are
independent. What is left is one variable for each object, one coupling that all pairs share, and
a correction for each pair that the evidence mentions. Nothing grows with the number of pairs.
"""
