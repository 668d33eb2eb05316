"""The rows of the table. Each module has a `TITLE` and `rows()`."""
