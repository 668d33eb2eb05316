"""Listings, for OpenAPI."""

from typing import Any

from pydantic import BaseModel, Field, create_model


def page_of(item: Any) -> type[BaseModel]:
    return create_model(
        f"{item.__name__}Page",
        __doc__="Part of a listing.",
        items=(list[item], Field(description="Newest first; aliases by name.")),
        next=(str | None, Field(description="The `cursor` of the next page; null on the last.")),
    )
