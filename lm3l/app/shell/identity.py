"""Telling visitors apart by a cookie, and the owner by a token that a link turns into one."""

import hashlib
import secrets
from collections.abc import Mapping
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lm3l.study.keeping import Keeping, is_secret, new_secret

COOKIE = "lm3l_visitor"
_LIFE_SECONDS = 400 * 24 * 3600  # The longest that browsers allow. Each page load renews it.
_WRONG_TOKEN = (
    "This link's token is not that of this lm3l. Copy the whole link from the terminal in which "
    'lm3l was started, or remove the part from "?" onwards to come in as a visitor.'
)


def visitor_in(cookies: Mapping[str, str]) -> str | None:
    return value if is_secret(value := cookies.get(COOKIE)) else None


def is_owner(cookies: Mapping[str, str], keeping: Keeping) -> bool:
    token = keeping.token
    return token is not None and _matches(cookies.get(_owners_cookie(token)), token)


def _owners_cookie(token: str) -> str:
    """Name the cookie after its token, as servers on different ports share their cookies."""
    return f"lm3l_owner_{hashlib.sha256(token.encode()).hexdigest()[:8]}"


def _matches(given: str | None, token: str) -> bool:
    return is_secret(given) and secrets.compare_digest(str(given), token)


class Identity:
    """Middleware that sets the cookies, and takes the token out of the address.

    The cookies come with the page alone, as its many other requests would each be given another.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope) if scope["type"] == "http" else None
        given = request.query_params.get("token") if request else None
        if not request or (given is None and "text/html" not in request.headers.get("accept", "")):
            await self._app(scope, receive, send)
            return
        keeping = Keeping.from_environment()
        token, answer = keeping.token if keeping else None, self._app
        has_link = token is not None and _matches(given, token)
        cookies = {COOKIE: visitor_in(request.cookies) or new_secret()}
        if keeping and token and (has_link or is_owner(request.cookies, keeping)):
            cookies[_owners_cookie(token)] = token
        if given is not None:  # The app never sees it, so no link that a page writes can hold it.
            is_wrong = keeping and not has_link
            answer = PlainTextResponse(_WRONG_TOKEN, 403) if is_wrong else _without_token(request)
        terms = f"Max-Age={_LIFE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
        if "https" in (request.url.scheme, request.headers.get("x-forwarded-proto")):
            terms += "; Secure"

        async def send_with_cookies(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in cookies.items():
                    headers.append("set-cookie", f"{name}={value}; {terms}")
                headers["cache-control"] = "private, no-cache"  # No proxy may hand it to another.
            await send(message)

        await answer(scope, receive, send_with_cookies)


def _without_token(request: HTTPConnection) -> RedirectResponse:
    """Redirect to the same page by a relative address, which holds behind any proxy."""
    page = quote(request.scope["path"].rpartition("/")[2])
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    return RedirectResponse(f"./{page}?{query}".removesuffix("?"), 303)
