"""Posting each audit item to the operator's address, signed as Standard Webhooks says.

An item is marked as unposted in the transaction that writes it, and stays so until the receiver has taken it. A DBOS
workflow makes one attempt, on a queue apart from the jobs'. After one that fails, the item is queued again.
"""

import logging
from collections.abc import Container
from datetime import timedelta

import httpx
import sqlalchemy as sa
from dbos import DBOS
from pydantic import TypeAdapter
from standardwebhooks import Webhook

from nearplane_service.jobs.store import enqueue_options
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.schema import audit, now
from nearplane_service.platform.settings import Settings, is_loopback
from nearplane_service.schemas.versions import AuditItem

logger = logging.getLogger(__name__)

WEBHOOKS = "webhooks"
"""The name of the queue, and of its workflow."""

_LONGEST_PAUSE = 50
_TIMEOUT = 15
_GIVE_UP_AFTER = timedelta(days=7)
_ITEM = TypeAdapter(AuditItem)


class Webhooks:
    def __init__(self, database: Database, settings: Settings) -> None:
        """Declare the workflow, which must come before DBOS is launched."""
        self._database = database
        self._url, self._secret = settings.webhook_url, settings.webhook_secret

        @DBOS.workflow(name=WEBHOOKS, max_recovery_attempts=None)
        def deliver(item: str) -> None:
            self._post(item)

    def enqueue(self, under_way: Container[str]) -> None:
        """Queue each unposted item that has no workflow. Without an address, nothing waits for a later one."""
        for item in self._database.values(sa.select(audit.c.id).where(audit.c.unposted).order_by(audit.c.number)):
            if self._url is None:
                self._settle(item)
            elif item not in under_way:
                DBOS.enqueue_workflow_with_options(enqueue_options(item, WEBHOOKS, WEBHOOKS), item)

    def _post(self, item: str) -> None:
        """Make one attempt. After one that fails, the pause grows with the item's age."""
        found = self._database.rows(sa.select(audit).where(audit.c.id == item, audit.c.unposted))
        if not found or self._url is None or self._secret is None:
            return
        body, sent, url = _ITEM.dump_json(_ITEM.validate_python(found[0])), now(), self._url.get_secret_value()
        headers = {
            "Content-Type": "application/json",
            "webhook-id": item,
            "webhook-timestamp": str(int(sent.timestamp())),
            "webhook-signature": Webhook(self._secret.get_secret_value()).sign(item, sent, body),
        }
        # A proxy's loopback is not this machine's. The answer's body is never read, and no redirect is followed.
        by_proxy = not is_loopback(httpx.URL(url).host)
        try:
            with httpx.stream("POST", url, content=body, headers=headers, timeout=_TIMEOUT, trust_env=by_proxy) as got:
                fault = None if got.is_success else f"status {got.status_code}"
        except httpx.HTTPError as error:
            # Its message may quote the address, which may hold a token.
            fault = type(error).__name__
        is_last = (age := sent - found[0]["time"]) > _GIVE_UP_AFTER
        if fault:
            logger.warning("webhook %s: %s; %s", item, fault, "giving up" if is_last else "it will be sent again")
        if fault and not is_last:
            DBOS.sleep(min(age.total_seconds() / 10, _LONGEST_PAUSE))
        else:
            self._settle(item)

    def _settle(self, item: str) -> None:
        self._database.change(audit.update().where(audit.c.id == item).values(unposted=False))
