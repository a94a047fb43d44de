"""The receiver that the crash tests kill. Each effect is a line in a file."""

import os
import resource
import signal
import time
from pathlib import Path

from pydantic import BaseModel

import agora
from agora._runs import monitor
from agora._runs.engines.postgres import heartbeats

if os.environ.get("QUICK_TAKEOVER"):
    heartbeats.HEARTBEAT_SECONDS = 0.05
    heartbeats.STALLED_SECONDS = 0.25
    monitor.ROUND_SECONDS = 0.1

# PostgreSQL takes longer over the rest of a run, and a kill should often land in an effect.
EFFECT_SECONDS = 0.03 if os.environ["AGORA_STORE"].startswith("postgresql://") else 0.002

receiver = agora.Receiver(name="crashing", max_concurrent_runs=4)
effects = os.open("effects.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def effect(line):
    os.write(effects, f"{line}\n".encode())
    time.sleep(EFFECT_SECONDS)
    return line


@receiver(durable=True)
def careful(name: str, ctx: agora.Context) -> list[str]:
    return [ctx.step("work", lambda n=n: effect(f"{name}.{n}")) for n in range(3)]


@receiver
def fragile(name: str) -> list[str]:
    return [effect(f"{name}.{n}") for n in range(3)]


@receiver(durable=True)
def stalled(name: str, repeatable: bool, ctx: agora.Context) -> list[str]:
    def work():
        effect(name)
        if not os.path.exists("go"):
            ctx.emit("stalled")
            time.sleep(100)

    heard = [ctx.ask("Ready?", ["yes"]), *ctx.steering()]
    ctx.step("work", work, repeatable=repeatable)
    return [*heard, "then", *ctx.steering()]


@receiver(durable=True, suspend=True)
def patient(name: str, ctx: agora.Context) -> list[str]:
    """Wait in every way. Its steps are repeatable, so the run's events are what to count."""

    def fail_once():
        if name not in Path("effects.log").read_text().split():
            effect(name)
            raise ConnectionError

    ctx.sleep(0.05)
    answer = ctx.ask("Go?", ["yes"], timeout=0.3, default="no")
    ctx.step("fail once", fail_once, repeatable=True, retries=1)
    return [answer, helper.start().result().output]


@receiver(task_id="helper", durable=True, suspend=True)
def served_helper(ctx: agora.Context) -> str:
    ctx.sleep(0.05)
    return ctx.run_id


@agora.Sender(target=receiver).task
def helper() -> str: ...


class Names(BaseModel):
    names: list[str] = []


class Register(agora.Task):
    state: Names

    @agora.on_message
    def add(self, name: str) -> int:
        self.state.names.append(name)
        time.sleep(0.002)
        return len(self.state.names)

    @agora.on_message
    def show(self, _: int) -> list[str]:
        return self.state.names


Register.register(receiver, "register")


@receiver
def fill_the_disk(room: int, ctx: agora.Context) -> None:
    limit_files(os.path.getsize(os.environ["AGORA_STORE"] + "-wal") + room)
    while True:
        ctx.emit("filler", text="x" * 50_000)


@receiver
def fill_the_tablespace(ballast: str, room: int, ctx: agora.Context) -> None:
    """Fill the disk that holds the ballast file, but for `room` bytes, and then use those."""
    disk = os.statvfs(ballast)
    with open(ballast, "r+b") as file:
        os.posix_fallocate(file.fileno(), 0, disk.f_bavail * disk.f_frsize - room)
    while True:
        ctx.emit("filler", text=os.urandom(25_000).hex())  # PostgreSQL would compress a pattern.


@receiver
def limit_files(size: int) -> None:
    """Past this size a write fails, as it does on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
