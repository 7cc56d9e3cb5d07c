"""The ways to write a model. Each hands its statements to `building.ModelBuilder`."""
