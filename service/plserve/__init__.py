"""plserve: partial least squares as a service for labs."""
