"""What an engine returns, and the figures and InferenceData made from it."""
