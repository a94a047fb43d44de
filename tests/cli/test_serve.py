import signal
from pathlib import Path

import agora
from tests.support.processes import free_port

APP = """
import agora

receiver = agora.Receiver()

@receiver
def version() -> int:
    return {}
"""


def test_reload_serves_each_saved_version_and_outlasts_a_broken_one(spawn):
    app = Path("app.py")
    app.write_text(APP.format(1))
    process = spawn("-m", "agora", "serve", "app.py", "--reload", "--port", free_port())

    @agora.Sender(target=process.url()).task
    def version() -> int: ...

    assert version() == 1
    app.write_text(APP.format("("))
    process.expect("SyntaxError")
    app.write_text(APP.format(2))
    process.url()
    assert version() == 2


def test_ctrl_c_ends_a_reloading_server_quietly(spawn, cleanup):
    # A shell's background job ignores SIGINT, and its children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    cleanup.callback(signal.signal, signal.SIGINT, previous)
    Path("app.py").write_text(APP.format(1))
    process = spawn("-m", "agora", "serve", "app.py", "--reload", "--port", 0)
    process.url()
    process.popen.send_signal(signal.SIGINT)
    output, _ = process.popen.communicate(timeout=30)
    assert "KeyboardInterrupt" not in output
    assert process.popen.returncode == 0
