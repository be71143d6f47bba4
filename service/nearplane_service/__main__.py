import os

from nearplane_service.platform.processes import loading


def main() -> None:
    # Every product runs on one thread, and numpy would start a pool of them on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # pyarrow's allocator would reserve 1 GB at once, which counts against a reader's limit though it is never used.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    with loading():
        from nearplane_service.cli import app
    app(prog_name="nearplane")


if __name__ == "__main__":
    main()
