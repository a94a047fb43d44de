import os
import time

import agora

receiver = agora.Receiver(name="cluster", max_concurrent_runs=1)


def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.02)


@receiver(durable=True)
def held(path: str, ctx: agora.Context) -> int:
    ctx.emit("held", pid=os.getpid())
    wait_for(path)
    with open("effects.log", "a") as log:
        ctx.step("write", lambda: print(os.getpid(), file=log))
    return os.getpid()
