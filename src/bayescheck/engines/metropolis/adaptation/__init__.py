"""The warm-up: find starts, temper, and fit the moves. None of its states is kept."""
