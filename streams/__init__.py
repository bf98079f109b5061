"""What arrives: tasks, data sets, scenarios and Avalanche benchmarks."""
