"""Who is the teacher, and where visitors and their images are."""

import os
import secrets
import socket
import time
from contextlib import suppress

from fastapi import Request

from skin_models.errors import SkinModelsError

PASSWORD = "SKIN_MODELS_PASSWORD"
LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")
EVERYWHERE = ("0.0.0.0", "::", "[::]")
MOST_TRIES, TRIES_SECONDS = 5, 30


def on_a_space() -> bool:
    return "SPACE_ID" in os.environ


class Access:
    """On a computer of one's own there is no password. Anywhere else, the teacher needs one."""

    def __init__(self, host: str) -> None:
        given = os.environ.get(PASSWORD, "")
        self.host = host
        self.shared = bool(given) or on_a_space() or host not in LOOPBACK
        # A Space's log is no place for a password.
        self.invented = self.shared and not given and not on_a_space()
        self.password = "-".join(secrets.token_hex(2) for _ in range(3)) if self.invented else given
        self._token = secrets.token_urlsafe(32)
        self._failures: list[tuple[float, str]] = []

    @property
    def destination(self) -> str:
        """Where an uploaded image goes, in the words shown above the upload."""
        if space := os.environ.get("SPACE_HOST"):
            return f"Your image goes to {space}, at Hugging Face. Do not upload patient images."
        if self.shared:
            return f"Your image goes to the computer “{socket.gethostname()}”."
        return "Your image stays on this computer."

    def is_teacher(self, request: Request) -> bool:
        if not self.shared:
            return _is_local(request)
        return secrets.compare_digest(
            request.headers.get("x-teacher", "").encode(), self._token.encode()
        )

    def may_visit(self, request: Request) -> bool:
        """An app that was not shared shows no cases through a tunnel or under another name."""
        return self.shared or _is_local(request)

    def sign_in(self, password: str, request: Request) -> str:
        client, now = request.client.host if request.client else "", time.monotonic()
        self._failures = [(at, who) for at, who in self._failures if now - at < TRIES_SECONDS]
        if sum(who == client for _, who in self._failures) >= MOST_TRIES:
            raise SkinModelsError("There have been too many tries: wait half a minute.")
        if not self.password or not secrets.compare_digest(ascii(password), ascii(self.password)):
            self._failures.append((now, client))
            raise SkinModelsError("That is not the password.")
        return self._token

    def address_for_phones(self, request: Request) -> str:
        if space := os.environ.get("SPACE_HOST"):
            return f"https://{space.split(',')[0]}"
        url = request.url
        if url.hostname in (*LOOPBACK, *EVERYWHERE) and self.host in EVERYWHERE:
            url = url.replace(hostname=network_address())
        return f"{url.scheme}://{url.netloc}"


def _is_local(request: Request) -> bool:
    forwarded = {"forwarded", "x-forwarded-for", "x-forwarded-host"} & set(request.headers)
    return request.url.hostname in LOOPBACK and not forwarded


def network_address() -> str:
    """Connecting a datagram socket sends nothing: it only makes the system choose an interface."""
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect(("192.0.2.1", 9))
        return probe.getsockname()[0]
    return socket.gethostname()
