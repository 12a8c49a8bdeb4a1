"""Doing a generator's work while its consumer does its own."""

import queue
import threading
from collections.abc import Iterator

AHEAD = 4


def in_background[T](items: Iterator[T]) -> Iterator[T]:
    """Run a generator in a thread, a few items ahead. Decoding releases the interpreter's lock."""
    handed: queue.Queue[list[T] | BaseException] = queue.Queue(AHEAD)
    stopped = threading.Event()

    def work() -> None:
        try:
            for item in items:
                handed.put([item])
                if stopped.is_set():
                    return
            handed.put([])
        except BaseException as error:
            handed.put(error)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    try:
        while result := handed.get():
            if isinstance(result, BaseException):
                raise result
            yield result[0]
    finally:
        stopped.set()
        while worker.is_alive():
            while not handed.empty():
                handed.get()
            worker.join(0.05)
