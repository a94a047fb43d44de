import threading


def until(run, kind):
    """The data of the run's first event of that kind."""
    return next(event for event in run.events() if event.kind == kind).data


def kinds(run):
    return [event.kind for event in run.events()]


def outcome(result):
    return result.status, result.error.code if result.error else result.output


class Gate:
    """Holds handlers until a test opens it, and tells the test when they have arrived."""

    def __init__(self):
        self._arrived, self._open = threading.Semaphore(0), threading.Event()

    def wait(self):
        self._arrived.release()
        assert self._open.wait(60)

    def reached(self, count=1):
        for _ in range(count):
            assert self._arrived.acquire(timeout=60)

    def open(self):
        self._open.set()
