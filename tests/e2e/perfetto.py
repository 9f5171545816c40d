"""Perfetto's trace processor, in its WebAssembly build, as a worker in Chromium.

It speaks protocol buffers; the field numbers are those of Perfetto's trace_processor.proto.
"""

import base64
import functools
import http.server
import json
import threading

import pytest

from .settings import READERS

APPEND_TRACE_DATA, FINALIZE_TRACE_DATA, QUERY = 1, 2, 3

START = """
const channel = new MessageChannel();
new Worker("engine_bundle.js").postMessage(channel.port1, [channel.port1]);
window.port = channel.port2;
"""
# An answer comes in pieces, and begins with its length.
CALL = """
const [request, done] = arguments, answer = [];
port.onmessage = ({ data }) => {
  for (const byte of data) answer.push(byte);
  let at = 1, length = 0;
  do length += (answer[at] & 127) << 7 * (at - 1); while (answer[at++] & 128);
  if (answer.length >= at + length) done(answer);
};
port.postMessage(Uint8Array.from(atob(request), (character) => character.charCodeAt(0)));
"""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def take_varint(data):
    number = shift = 0
    while True:
        byte = data.pop(0)
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return number


def fields(message):
    data, found = bytearray(message), {}
    while data:
        tag, value = take_varint(data), take_varint(data)
        if tag & 7 == 2:
            value, data = bytes(data[:value]), data[value:]
        found[tag >> 3] = value
    return found


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class Perfetto:
    """Has a trace loaded."""

    def __init__(self, browser, trace):
        if not (READERS / "perfetto").is_dir():
            pytest.skip("no Perfetto: run ci/readers")
        self._browser = browser
        handler = functools.partial(QuietHandler, directory=str(READERS / "perfetto"))
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever).start()
            try:
                browser.get(f"http://127.0.0.1:{server.server_port}/")
                browser.execute_script(START)
                appended = self._call(APPEND_TRACE_DATA, field(101, trace.read_bytes()))
            finally:
                server.shutdown()
        assert fields(appended[201]).get(2) is None
        assert fields(self._call(FINALIZE_TRACE_DATA).get(212, b"")).get(1) is None

    def _call(self, method, arguments=b""):
        request = base64.b64encode(field(1, field(2, method) + arguments)).decode()
        answer = fields(fields(self._browser.execute_async_script(CALL, request))[1])
        assert answer[3] == method
        return answer

    def column(self, expression, source):
        """The values of `select EXPRESSION from SOURCE`."""
        query = f"select json_group_array({expression}) from {source}"
        result = fields(self._call(QUERY, field(103, field(1, query.encode())))[203])
        assert result.get(2) is None
        return json.loads(fields(result[3])[5].rstrip(b"\0"))

    def complaints(self):
        """What it counted as wrong or lost, or could not place, while it read the trace."""
        wrong = "severity != 'info' or name like '%misplaced%' or name like '%overlap%'"
        return self.column("name", f"stats where value > 0 and ({wrong})")
