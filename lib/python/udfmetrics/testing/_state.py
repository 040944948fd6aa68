"""PyFlink's kinds of keyed state, in memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

CurrentKey = Callable[[], Hashable]


class _State:
    def __init__(self, descriptor: Any, by_key: dict[Hashable, Any], key: CurrentKey) -> None:
        self._descriptor = descriptor
        self._by_key = by_key
        self._key = key

    def clear(self) -> None:
        self._by_key.pop(self._key(), None)

    def _get(self) -> Any:
        return self._by_key.get(self._key())

    def _get_or(self, empty: Any) -> Any:
        return self._by_key.setdefault(self._key(), empty)

    def _set(self, value: Any) -> None:
        self._by_key[self._key()] = value


class ValueState(_State):
    def value(self) -> Any:
        return self._get()

    def update(self, value: Any) -> None:
        self._set(value)


class ListState(_State):
    def get(self) -> Iterable[Any]:
        return list(self._get_or([]))

    def add(self, value: Any) -> None:
        self._get_or([]).append(value)

    def add_all(self, values: Iterable[Any]) -> None:
        self._get_or([]).extend(values)

    def update(self, values: Iterable[Any]) -> None:
        self._set(list(values))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.get())


class MapState(_State, MutableMapping[Any, Any]):
    """As in PyFlink, a missing key reads as None and may be removed."""

    def put(self, key: Any, value: Any) -> None:
        self[key] = value

    def put_all(self, dict_value: Mapping[Any, Any]) -> None:
        self.update(dict_value)

    def remove(self, key: Any) -> None:
        del self[key]

    def contains(self, key: Any) -> bool:
        return key in self

    def is_empty(self) -> bool:
        return len(self) == 0

    def __getitem__(self, key: Any) -> Any:
        return self._get_or({}).get(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._get_or({})[key] = value

    def __delitem__(self, key: Any) -> None:
        self._get_or({}).pop(key, None)

    def __contains__(self, key: Any) -> bool:
        return key in self._get_or({})

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._get_or({})))

    def __len__(self) -> int:
        return len(self._get_or({}))

    def __bool__(self) -> bool:
        return True


class ReducingState(_State):
    def get(self) -> Any:
        return self._get()

    def add(self, value: Any) -> None:
        reduce = self._descriptor.get_reduce_function().reduce
        self._set(value if self._get() is None else reduce(self._get(), value))


class AggregatingState(_State):
    def get(self) -> Any:
        function = self._descriptor.get_agg_function()
        return None if self._get() is None else function.get_result(self._get())

    def add(self, value: Any) -> None:
        function = self._descriptor.get_agg_function()
        accumulator = function.create_accumulator() if self._get() is None else self._get()
        self._set(function.add(value, accumulator))
