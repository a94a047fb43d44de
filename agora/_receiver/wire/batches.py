"""Answering a batch of calls.

The calls are made in order, each as if it had come alone. A batch takes one thread, so it is cut
short once it has taken some time. Its sender sends the rest again, and learns from the cut to send
slow calls apart.
"""

import time
from collections.abc import Callable, Sequence

from agora._errors import AgoraError, NotExecutedError
from agora._wire import batch, typed_task
from agora._wire.batch import BatchedCall
from agora._wire.exchange import HttpReply

#: No further call of a batch is begun after this long, or once the replies are this large.
MAX_SECONDS = 0.25
MAX_REPLY_BYTES = 256 * 1024


def answer_batch(calls: Sequence[BatchedCall], call: Callable[[BatchedCall], bytes]) -> HttpReply:
    """Make the first call, and as many more as there is time for.

    A refusal of the first is raised. A refusal of any other ends the batch before that call.
    """
    end = time.monotonic() + MAX_SECONDS
    bodies: list[bytes] = []
    size = 0
    for each in calls:
        try:
            bodies.append(typed_task.result_body(call(each)))
        except NotExecutedError:
            if not bodies:
                raise
            break
        except AgoraError as error:
            bodies.append(typed_task.error_body(error))
        size += len(bodies[-1])
        if size > MAX_REPLY_BYTES or time.monotonic() > end:
            break
    return batch.write_reply(bodies)
