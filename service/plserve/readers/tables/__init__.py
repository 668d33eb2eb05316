"""Read tables as labs save them.

bytes -> `delimited` or `workbook` -> Sheet (cells) -> `layout` -> Table (names and samples)
      -> `roles` (which column is what) -> `reading` -> Dataset

`layout` uses `header`, `notes` and `orientation`. If the samples are in columns, `sample_columns`
finds them and `transposing` turns the table. `exports` and `labels` read what pipelines add to it.

`roles` uses `selection` for the columns that a request names, and `measurements` for the rest.
`reading` then has `numbers` read X, `annotations` read y, and `sample_sheet` join `samples`.
"""
