"""The fields of requests and replies, each declared once."""
