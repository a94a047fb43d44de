import socket
import threading

import uvicorn
from werkzeug.serving import make_server


def serve_wsgi(app, cleanup):
    """Serve on a server that is not ours until `cleanup` closes, and return the URL."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    cleanup.callback(server.server_close)
    cleanup.callback(server.shutdown)
    return f"http://127.0.0.1:{server.port}"


def serve_asgi(app, cleanup):
    """The same for an ASGI app, on uvicorn."""
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=2048))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    cleanup.callback(thread.join)
    cleanup.callback(setattr, server, "should_exit", True)
    return f"http://127.0.0.1:{listener.getsockname()[1]}"
