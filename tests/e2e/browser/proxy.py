"""A reverse proxy on loopback that strips a sub-path, as nginx's `proxy_pass URL/` does."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx

from tests.servers import Server

SUB_PATH = "/lab/pls"


class _Forwarding(BaseHTTPRequestHandler):
    def forward(self):
        if not self.path.startswith(f"{SUB_PATH}/"):
            self.send_error(404)
            return
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        headers |= {"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Host": self.headers["Host"]}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.removeprefix(SUB_PATH)
        reply = self.server.upstream.request(self.command, path, headers=headers, content=body)
        self.send_response_only(reply.status_code)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # the page drops calls that it no longer needs
            self.end_headers()
            self.wfile.write(reply.content)

    do_GET = do_POST = do_DELETE = forward


@contextmanager
def behind_a_proxy(folder, **settings):
    """Starts a server, and yields the address at which the proxy offers it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Forwarding) as proxy:
        address = f"http://127.0.0.1:{proxy.server_port}{SUB_PATH}"
        with (
            Server(folder, public_url=address, **settings) as server,
            httpx.Client(base_url=server.url, timeout=120, trust_env=False) as proxy.upstream,
        ):
            Thread(target=proxy.serve_forever).start()
            try:
                yield f"{address}/"
            finally:
                proxy.shutdown()
