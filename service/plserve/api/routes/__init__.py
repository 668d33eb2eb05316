"""Every endpoint, in the order in which the router tries them: predictions first."""

from plserve.api.routes import adapters, aliases, audit, jobs, models, predicting, status, training

ENDPOINTS = [
    *predicting.routes,
    *adapters.routes,
    *training.routes,
    *jobs.routes,
    *models.routes,
    *aliases.routes,
    *audit.routes,
    *status.routes,
]
