"""A cache bounded in bytes, which drops what has gone unused for longest."""

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    def __init__(self, capacity: int) -> None:
        self.size = 0
        self._capacity = capacity
        self._entries: OrderedDict[str, tuple[Value, int]] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: str) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: str, value: Value, size: int) -> None:
        """Keep the value, unless it is larger than the whole cache."""
        with self._lock:
            self.drop(key)
            if size > self._capacity:
                return
            self._entries[key] = value, size
            self.size += size
            while self.size > self._capacity:
                self.drop(next(iter(self._entries)))

    def drop(self, key: str) -> None:
        with self._lock:
            if key in self._entries:
                self.size -= self._entries.pop(key)[1]
