"""Exact inference without grounding: compile to a first-order circuit, then evaluate it.

    translation -> compiler (rules) -> circuit -> evaluation (sums)

docs/architecture.md walks through the stages.
"""
