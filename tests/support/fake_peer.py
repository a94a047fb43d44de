"""A loopback HTTP server that answers as a test tells it to, and records what it was sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import yaml

from tests.support import sha1


def typed_document(task_id, input_schema, output_schema):
    task = {"id": task_id, "input_schema": input_schema, "output_schema": output_schema}
    head = {"name": task_id, "description": "", "multiround": False, "task": task}
    return yaml.safe_dump(head) + "---\nProse.\n"


def listing(*documents):
    return {sha1(text): [text] for text in documents}


def result(value):
    return 200, {"status": "success", "body": {"result": value}}


class FakePeer:
    """`answer(request)` returns (status, body[, headers]), or writes to `request.raw` itself."""

    def __init__(self, answer, wellknown=None, tls=None):
        self.requests = []
        #: What it says about how long it keeps a connection, which is for ever.
        self.keep_alive = {"Keep-Alive": "timeout=600"}
        #: If set, it is given the socket of each POST in place of the body being read.
        self.before_body = None
        peer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def respond(self):
                if self.command == "POST" and peer.before_body:
                    peer.before_body(self.connection)
                    self.close_connection = True
                    return
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                is_json = "json" in self.headers.get("Content-Type", "json")
                request = SimpleNamespace(
                    method=self.command,
                    path=self.path,
                    headers=self.headers,
                    body=body,
                    json=json.loads(body) if body and is_json else None,
                    port=self.client_address[1],
                    raw=self.connection,
                )
                peer.requests.append(request)
                listed = wellknown is not None and self.path.endswith("/wellknown")
                reply = (200, wellknown) if listed else answer(request)
                if reply is None:
                    self.close_connection = True
                    return
                status, content, headers = (*reply, {})[:3]
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                usual = {"Content-Type": "application/json", **peer.keep_alive}
                for name, value in {**usual, **headers}.items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = respond

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *args: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"

    @property
    def posts(self):
        return [request for request in self.requests if request.method == "POST"]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self._server.shutdown()
        self._server.server_close()
