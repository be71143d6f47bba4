"""The log's format."""

import logging


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    for name in ("nearplane_service", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
