"""The table of routers, in the order in which /docs lists them."""

from plserve.api.routes import (
    adapters,
    aliases,
    audit,
    history,
    jobs,
    models,
    predicting,
    status,
    training,
)

ROUTERS = [
    training.router,
    predicting.router,
    history.router,
    models.router,
    aliases.router,
    jobs.router,
    audit.router,
    adapters.router,
    status.router,
]
