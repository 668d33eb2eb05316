"""The data folder and the model files in it."""
