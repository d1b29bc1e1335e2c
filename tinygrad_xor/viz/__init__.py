"""Ways to see a graph, a network and a training run. Every number comes from the engine."""
