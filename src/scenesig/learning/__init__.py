"""Classifiers, their confidence, honest splits, and the model file."""
