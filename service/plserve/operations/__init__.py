"""What the service does, whichever way it was asked. Nothing here knows HTTP."""
