"""Read tables as labs save them.

bytes -> `delimited` or `workbook` -> Sheet (cells) -> `layout` -> Table (names and samples)
      -> `roles` (which column is what) -> `reading` -> Dataset

`layout` asks `orientation` which way round the table lies. `roles` asks `selection` for the
columns that are named, and `measurements` for the rest; it serves the client's data frames too.
"""
