import os

from nearplane_service.platform.processes import loading


def main() -> None:
    # Every product runs on one thread, and numpy would start a pool of them on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with loading():
        from nearplane_service.cli import app
    app(prog_name="nearplane")


if __name__ == "__main__":
    main()
