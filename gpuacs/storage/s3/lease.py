"""The lease that allows one writer at a time under a prefix, by S3's conditional writes."""

import json
import logging
import os
import secrets
import socket
import threading
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

from gpuacs.errors import InputError
from gpuacs.storage.s3 import client

log = logging.getLogger("gpuacs")

LEASE_SECONDS = 10.0  # after which a lease that is not renewed is taken over
RENEWALS = 5  # in that time


class Lease:
    """A file that its owner keeps rewriting. No clocks are compared, and a kill needs no repair."""

    def __init__(self, key: str, url: str) -> None:
        self.key, self.url = key, url
        self.owner = {"id": secrets.token_hex(8), "pid": os.getpid(), "host": socket.gethostname()}
        self.etag: str | None = None  # None unless the lease is ours
        self.turn = threading.Lock()

    def stored_owner(self) -> Any:
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            return json.loads(client.read(self.key))["owner"]
        return None

    def replace(self, etag: str | None) -> bool:
        """Make the lease ours if its file has this ETag, and return whether it is."""
        content = json.dumps({"owner": self.owner, "renewal": secrets.token_hex(8)}).encode()
        new = client.write_if(self.key, content, etag)
        # A write whose answer was lost is sent again, and then conflicts with itself.
        if not new and (new := client.etag_of(self.key)) and self.stored_owner() != self.owner:
            new = None
        self.etag = new
        return bool(new)

    def acquire(self) -> None:
        """Take the lease if it is free or has lapsed. Raise InputError once it is seen renewed."""
        seen, since, has_told = None, monotonic(), False
        while True:
            etag = client.etag_of(self.key) if seen else None
            if etag and etag != seen:
                owner = self.stored_owner()
                who = " (process {pid} on {host})".format_map(owner) if owner else ""
                raise InputError(
                    f"{self.url}: another command is writing here{who}. "
                    "Wait for it, stop it, or choose another folder."
                )
            if not etag or monotonic() > since + LEASE_SECONDS:
                if self.replace(etag):
                    return
                if not etag:
                    seen, since = client.etag_of(self.key), monotonic()
            if not has_told and monotonic() > since + LEASE_SECONDS / 3:
                log.info("Waiting for the lock of a command that has died to lapse in %s", self.url)
                has_told = True
            sleep(LEASE_SECONDS / 20)

    def renew(self) -> bool:
        """Renew the lease, and return whether it is still ours."""
        with self.turn:
            return bool(self.etag) and self.replace(self.etag)

    def keep_until(self, ended: threading.Event) -> None:
        while not ended.wait(LEASE_SECONDS / RENEWALS):
            with suppress(client.S3Error):  # the uploads tell of it
                self.renew()

    def release(self) -> None:
        with suppress(client.S3Error):  # it lapses
            if self.renew():
                client.delete(self.key)
