"""A graph or a network as a still picture, or as text."""
