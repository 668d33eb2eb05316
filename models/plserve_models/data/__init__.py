"""The data as they were sent: the `Dataset`, its names and axis, and its targets."""
