"""Runs the program named as its argument, and stops it from reaching any other machine."""

import runpy
import sys

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def only_loopback(event, arguments):
    if event == "socket.connect":
        host = arguments[1][0]
    elif event == "socket.getaddrinfo" and arguments[0] != "0.0.0.0":  # waitress parses its default
        host = arguments[0]
    else:
        return
    if host not in LOOPBACK:
        print(f"Tried to reach {host}", flush=True)
        raise PermissionError(host)


if __name__ == "__main__":
    sys.addaudithook(only_loopback)
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
