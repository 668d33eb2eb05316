"""One reader for each kind of request body. `request` chooses among them."""
