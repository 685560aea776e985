"""Outcomes, their families, and each arm's mean under a design."""
