"""Read tables as labs save them.

bytes -> `delimited` or `workbook` -> Sheet (cells) -> `layout` -> Table (names and samples)
      -> `roles` (which column is what) -> `reading` -> Dataset
"""
