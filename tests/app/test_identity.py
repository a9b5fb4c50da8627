"""The owner's link, from the launcher that prints it to the middleware that takes it."""

import asyncio
import socket
from http.cookies import SimpleCookie

import pytest
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

from lm3l.app.shell import launcher
from lm3l.app.shell.identity import COOKIE, Identity, is_owner
from lm3l.study.keeping import Keeping


@pytest.fixture(autouse=True)
def keeping(tmp_path, monkeypatch):
    monkeypatch.setenv("LM3L_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("LM3L_KEEP_DAYS", raising=False)
    return Keeping.from_environment()


def get(address, cookies=()):
    """The answer's status, where it redirects to, and the cookies that it sets."""
    path, _, query = address.partition("?")
    sent = "; ".join(f"{name}={value}" for name, value in dict(cookies).items())
    headers = Headers({"accept": "text/html", "host": "localhost", "cookie": sent}).raw
    scope = {"type": "http", "path": path, "query_string": query.encode(), "headers": headers}
    messages = []

    async def send(message):
        messages.append(message)

    asyncio.run(Identity(PlainTextResponse("the page"))(scope, None, send))
    answer = Headers(raw=messages[0]["headers"])
    jar = [
        morsel for line in answer.getlist("set-cookie") for morsel in SimpleCookie(line).values()
    ]
    assert all(morsel["httponly"] for morsel in jar)
    return messages[0]["status"], answer.get("location"), {m.key: m.value for m in jar}


@pytest.mark.parametrize(
    ("address", "left"),
    [
        ("/?token={}", "./"),
        ("/tools/lm3l/playground?seed=3&token={}&x=a+b", "./playground?seed=3&x=a+b"),
        ("//elsewhere?token={}", "./elsewhere"),
    ],
)
def test_the_link_makes_a_browser_the_owners_and_leaves_the_address(keeping, address, left):
    token, visitor = keeping.issue_token(), get("/")[2]
    assert (list(visitor), is_owner(visitor, keeping)) == ([COOKIE], False)
    status, location, cookies = get(address.format(token), visitor)
    assert (status, location, cookies[COOKIE]) == (303, left, visitor[COOKIE])
    assert is_owner(cookies, keeping)
    assert get("/", cookies) == (200, None, cookies)


def test_a_link_that_was_copied_wrongly_says_so(keeping):
    token = keeping.issue_token()
    for wrong in ("", token[:-1], token[::-1], "%C3%A9" * 43):
        status, _, cookies = get(f"/?token={wrong}")
        assert (status, list(cookies)) == (403, [COOKIE])


def test_the_token_lasts_until_its_file_is_deleted(keeping):
    token = keeping.issue_token()
    cookies = get(f"/?token={token}")[2]
    assert keeping.issue_token() == token
    (keeping.home / "token").unlink()
    assert not is_owner(cookies, keeping)
    assert keeping.issue_token() != token
    assert (is_owner(cookies, keeping), get(f"/?token={token}")[0]) == (False, 403)


@pytest.fixture
def options(monkeypatch):
    chosen = {
        "server.sslCertFile": None,
        "browser.serverAddress": "localhost",
        "server.address": "0.0.0.0",
        "server.baseUrlPath": "",
        "server.port": 8501,
    }
    monkeypatch.setattr("streamlit.get_option", chosen.__getitem__)
    return chosen


@pytest.mark.parametrize(("base", "path"), [("", "/"), ("a/b", "/a/b/"), ("/a/", "/a/")])
def test_the_browser_opens_the_printed_link_under_any_base_path(
    keeping, options, monkeypatch, capsys, base, path
):
    monkeypatch.setattr("webbrowser.open", (opened := []).append)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        options |= {"server.port": port, "server.baseUrlPath": base}
        launcher._open_browser(launcher._announce())
    assert opened == [f"http://127.0.0.1:{port}{path}?token={keeping.token}"]
    assert f"URL: {opened[0]}\n" in capsys.readouterr().out


def test_without_storage_there_is_no_token_and_an_old_link_still_opens(
    keeping, options, monkeypatch
):
    monkeypatch.setenv("LM3L_KEEP_DAYS", "0")
    assert launcher._announce() == "http://127.0.0.1:8501/"
    assert not keeping.home.exists()
    assert get("/?token=old")[:2] == (303, "./")


def test_a_home_that_cannot_be_made_does_not_stop_the_server(keeping, options, capsys):
    keeping.home.write_text("A file is in the way.")
    assert launcher._announce() == "http://127.0.0.1:8501/"
    assert "set LM3L_HOME" in capsys.readouterr().out
