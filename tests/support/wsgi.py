import threading

from werkzeug.serving import make_server


def serve_wsgi(app, cleanup):
    """Serve on a server that is not ours until `cleanup` closes, and return the URL."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    cleanup.callback(server.server_close)
    cleanup.callback(server.shutdown)
    return f"http://127.0.0.1:{server.port}"
