import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import flask
import pytest

import agora
from tests.support import fails


def add(a: int, b: int) -> int:
    return a + b


def test_one_discovery_then_one_request_a_call_on_one_connection(sender, cleanup):
    server = agora.ReceiverServer(receiver := agora.Receiver(tools=[add]))
    receiver(task_id="plus")(add)
    seen = []
    server.app.before_request(
        lambda: seen.append((flask.request.method, flask.request.environ["REMOTE_PORT"]))
    )
    url = cleanup.enter_context(server.start(port=0)).url

    for n in range(3):
        assert sender.task(add)(n, 1, target=url) == n + 1
    assert sender.task(task_id="plus")(add)(1, 1, target=url + "/") == 2

    assert [method for method, _ in seen] == ["GET"] + ["POST"] * 4
    assert len({port for _, port in seen}) == 1


def test_one_sender_serves_many_threads_which_share_one_discovery(sender, cleanup):
    server = agora.ReceiverServer(agora.Receiver(tools=[add]))
    methods = []
    server.app.before_request(lambda: methods.append(flask.request.method))
    call = sender.task(add).at(cleanup.enter_context(server.start(port=0)).url)

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(call, range(300), range(300))) == list(range(0, 600, 2))
    assert methods.count("GET") == 1


def test_async_stubs_overlap_and_leave_their_loop_free(receiver, sender, url):
    everyone = threading.Barrier(41, timeout=20)

    @receiver(task_id="meet")
    def served(n: int) -> int:
        everyone.wait()
        return n

    @sender.task
    async def meet(n: int) -> int: ...

    async def main():
        calls = asyncio.gather(*(meet(n, target=url) for n in range(40)))
        await asyncio.to_thread(everyone.wait)
        return await calls

    assert asyncio.run(main()) == list(range(40))


def test_a_synchronous_call_works_inside_a_running_loop(receiver, sender, url):
    @receiver(task_id="add")
    async def served(a: int, b: int) -> int:
        return a + b

    async def notebook():
        return [sender.task(add)(1, 2, target=target) for target in (url, receiver)]

    assert asyncio.run(notebook()) == [3, 3]


def test_an_async_task_may_call_another_in_process(receiver, sender):
    @receiver(task_id="add")
    async def served(a: int, b: int) -> int:
        return a + b

    @receiver
    async def twice(a: int) -> int:
        return sender.task(add)(a, a, target=receiver)

    assert asyncio.run(sender.task(twice)(2, target=receiver)) == 4


def test_a_direct_call_leaves_no_file(remote, tmp_path):
    remote(add)(1, 2)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "spelling",
    ["localhost:{}", " http://127.0.0.1:{}/ \n", "HTTP://LocalHost:{}//", "127.0.0.1:{}"],
)
def test_targets_work_as_people_type_them(receiver, sender, url, spelling):
    receiver(add)
    assert sender.task(add)(1, 2, target=spelling.format(url.rpartition(":")[2])) == 3


@pytest.mark.parametrize(
    "target",
    [
        *(None, 5000, "", "example.invalid:5000", "ftp://localhost", "http://localhost:port"),
        *("http://me:secret@localhost", "http://localhost/?a=1", "http://local\r\nhost"),
    ],
)
def test_a_bad_target_shows_the_right_spelling(sender, target):
    with fails("invalid_target", "http://localhost:5000") as caught:
        sender.task(add)(1, 2, target=target)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        *({"timeout": value} for value in (None, 0, float("inf"), "5")),
        {"token": "a\r\nX-Other: b"},
        {"token": ""},
        {"headers": {"X-A": "a\nb"}},
    ],
)
def test_a_bad_setting_is_refused(options):
    with fails("invalid_setting"):
        agora.Sender(**options)


def test_errors_survive_pickling():
    error = pickle.loads(pickle.dumps(agora.TaskError("No.", code="nope", details=[1])))
    assert (type(error), str(error), error.code, error.details) == (
        agora.TaskError,
        "No.",
        "nope",
        [1],
    )


def test_starting_a_task_that_has_no_target_says_what_to_do(sender):
    with pytest.raises(AttributeError, match=r"add\.at\(url\)\.start\(\.\.\.\)"):
        sender.task(add).start(1, 2)
