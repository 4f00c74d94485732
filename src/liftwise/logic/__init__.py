"""Immutable typed formulas, models, evidence, questions and results."""
