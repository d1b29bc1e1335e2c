"""Plots of a training run and of what a model has learned, with matplotlib."""
