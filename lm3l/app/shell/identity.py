"""Telling visitors apart, by a cookie that no script or link ever holds."""

import re
import secrets
from collections.abc import Mapping

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE = "lm3l_visitor"
_LIFE_SECONDS = 400 * 24 * 3600  # The longest that browsers allow. Each page load renews it.


def visitor_in(cookies: Mapping[str, str]) -> str | None:
    """Only a value as long and random-looking as those that we give out will do."""
    value = cookies.get(COOKIE)
    return value if isinstance(value, str) and re.fullmatch(r"[\w-]{43}", value, re.ASCII) else None


class VisitorCookie:
    """Set with the page alone, as its many other requests would each be given another."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope) if scope["type"] == "http" else None
        if request is None or "text/html" not in request.headers.get("accept", ""):
            await self._app(scope, receive, send)
            return
        visitor = visitor_in(request.cookies) or secrets.token_urlsafe(32)
        cookie = f"{COOKIE}={visitor}; Max-Age={_LIFE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
        if "https" in (request.url.scheme, request.headers.get("x-forwarded-proto")):
            cookie += "; Secure"

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("set-cookie", cookie)
                headers["cache-control"] = "private, no-cache"  # No proxy may hand it to another.
            await send(message)

        await self._app(scope, receive, send_with_cookie)
