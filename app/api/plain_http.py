"""Answer in HTTP/1.1 a request that offers another protocol, as Java's client and `curl --http2` do with h2c.

httptools skips the body of any request with `Connection: Upgrade`, and uvicorn then runs it without one. So such a
request is parsed a second time, without its Upgrade header.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class PlainHttp(HttpToolsProtocol):
    _head_without_offer = b""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                data, self._head_without_offer = self._head_without_offer + data[upgrade.args[0] :], b""
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return

    def on_headers_complete(self) -> None:
        if not (self.parser.should_upgrade() and b"upgrade" in dict(self.headers)):
            super().on_headers_complete()
            return
        kept = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        self._head_without_offer = b"\r\n".join([start, *kept, b"", b""])

    def on_message_complete(self) -> None:
        if not self._head_without_offer:
            super().on_message_complete()
