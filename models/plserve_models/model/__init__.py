"""A trained model, and what is done with one: predict, inspect and store."""
