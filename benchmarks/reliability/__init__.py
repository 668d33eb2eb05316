"""The trials behind docs/reliability.md. The slow tests run short forms of the same code."""
