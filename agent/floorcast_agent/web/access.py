"""Who may reach the page. It shows cameras, so no other site or machine gets in unasked."""

import hmac
import ipaddress
import secrets
import socket
from collections.abc import Iterable
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from floorcast.errors import FloorcastError

MIN_TOKEN_LENGTH = 16
_COOKIE = "floorcast-token"


class Access:
    def __init__(
        self, host: str, token: str | None = None, allowed_hosts: Iterable[str] = ()
    ) -> None:
        """Makes up a token if `host` or a proxy in `allowed_hosts` lets other machines in."""
        if token is not None and len(token) < MIN_TOKEN_LENGTH:
            raise FloorcastError(f"the page's token needs at least {MIN_TOKEN_LENGTH} characters")
        self._names = {name.lower() for name in allowed_hosts}
        exposed = bool(self._names) or not _is_loopback(host)
        self.token = token or (secrets.token_urlsafe(24) if exposed else None)
        self._names |= {"localhost", host.lower()}
        if exposed:
            self._names.add(socket.gethostname().lower())

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._knows_host(request):
            raise web.HTTPForbidden(text="Unknown host name. Add it with --allow-host.")
        # The scheme is left out because a proxy may have taken the TLS off.
        origin = request.headers.get("Origin")
        if origin is not None and origin.partition("://")[2].lower() != request.host.lower():
            raise web.HTTPForbidden(text="Requests from other sites are refused.")
        if self.token is None or self._accepts(request.cookies.get(_COOKIE)):
            return await handler(request)
        if not self._accepts(request.query.get("token")):
            raise web.HTTPUnauthorized(
                text="Open the link, with its token, that Floorcast printed."
            )
        response = await handler(request)
        if not response.prepared:
            response.set_cookie(_COOKIE, self.token, httponly=True, samesite="Strict")
        return response

    def link(self, host: str, port: int) -> str:
        if not host or (_is_address(host) and ipaddress.ip_address(host).is_unspecified):
            host = "localhost"
        query = f"?token={quote(self.token, safe='')}" if self.token else ""
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"

    def _knows_host(self, request: web.Request) -> bool:
        """Another site can point a name of its own at this machine (DNS rebinding)."""
        try:
            name = request.url.host or ""
        except ValueError:
            return False
        return name in self._names or _is_loopback(name) or (bool(self.token) and _is_address(name))

    def _accepts(self, offered: str | None) -> bool:
        if offered is None or self.token is None:
            return False
        return hmac.compare_digest(offered.encode(errors="replace"), self.token.encode())


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)
