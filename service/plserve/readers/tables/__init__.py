"""Read tables as labs save them.

bytes -> `delimited` or `workbook` -> Sheet (cells) -> `layout` -> Table (names and samples)
      -> `roles` (which column is what) -> `reading` -> Dataset

`layout` asks `orientation` which way round the table lies. If the samples are in columns,
`sample_columns` finds them and `transposing` turns the table. `exports` and `labels` see to what
pipelines write around it, and `sample_ids` finds a sample sheet's IDs among its names.

`roles` asks `selection` for the columns that are named, and `measurements` for the rest; it serves
the client's data frames too.
"""
