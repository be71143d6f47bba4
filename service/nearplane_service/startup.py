"""Starting quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """For making what lives as long as the process, such as modules.

    The garbage collector would take a third of the time to go through them, and then pause requests to do so again.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
