"""python -m benchmarks.fuzz [envelope] [document] [server] [--seconds N]"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import agora
from benchmarks import environments
from benchmarks.processes import resident_megabytes, running, serving
from examples.conformance.receiver import receiver

ROOT = Path(__file__).resolve().parents[2]
#: The corpus and each failing input stay here, so that a later run starts from them.
WORK = environments.ROOT / "fuzz-work"
TARGETS = ("envelope", "document", "server")
HANG_SECONDS = 5
MAX_MEGABYTES = 512
MAX_INPUT_BYTES = 8192


def seeds(target: str) -> list[bytes]:
    vectors = json.loads((ROOT / "spec/vectors.json").read_text())
    listing = agora.ReceiverServer(receiver).app.test_client().get("/wellknown").json
    if target == "document":
        texts = [vector["text"] for vector in vectors["documents"]]
        texts += [text for (text,) in listing.values()]
        texts += ["a: &x [1, {b: !!str 2}]\nc:\n  <<: {d: *x}\n  ? e\n  : |\n    f\n---\n"]
        texts += ["data:text/plain;charset=utf-8,a%3A%201%0A---", "data:;base64,YTogMQotLS0="]
        return [text.encode() for text in texts]
    messages = [
        m for kind in vectors["messages"].values() for group in kind.values() for m in group
    ]
    messages += [
        {"status": "success", "body": m} for m in vectors["messages"]["task-reply"]["valid"]
    ]
    bodies = [
        {"value": [1.5, None]},
        {"a": 1, "b": 2},
        {"code": "a", "message": "b"},
        '{"secret": ""}',
    ]
    messages += [
        {"protocolHash": digest, "multiround": False, "body": body}
        for digest in listing
        for body in bodies
    ]
    return [json.dumps(message).encode() for message in messages]


def fuzz_parsers(python: Path, target: str, seconds: int) -> bool:
    corpus = WORK / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (corpus / f"seed-{number}").write_bytes(seed)
    command = [
        *(python, "-m", "benchmarks.fuzz.parsers", target, corpus),
        f"-max_total_time={seconds}",
        f"-timeout={HANG_SECONDS}",
        f"-rss_limit_mb={MAX_MEGABYTES}",
        f"-max_len={MAX_INPUT_BYTES}",
        f"-artifact_prefix={WORK / target}-",
        "-print_final_stats=1",
        "-verbosity=0",
    ]
    with running(command, env={"PYTHONPATH": str(ROOT)}) as fuzzer:
        return fuzzer.wait() == 0


def fuzz_server(python: Path, seconds: int) -> bool:
    path = {"PYTHONPATH": str(ROOT)}
    with serving([sys.executable, "-m", "benchmarks.fuzz.served"], env=path) as server:
        command = [
            python.with_name("schemathesis"),
            *("--config-file", Path(__file__).with_name("schemathesis.toml")),
            *("run", ROOT / "spec/openapi.yaml"),
            *("--url", server.url, "--max-time", str(seconds), "--checks", "all"),
            *("--max-redirects", "0", "--request-timeout", str(HANG_SECONDS)),
            "--continue-on-failure",
        ]
        hooks = {"SCHEMATHESIS_HOOKS": "benchmarks.fuzz.hooks", "FUZZED_URL": server.url}
        first = peak = resident_megabytes(server.pid)
        with running(command, env={**path, **hooks}) as fuzzer:
            while fuzzer.returncode is None:
                try:
                    fuzzer.wait(0.5)
                except subprocess.TimeoutExpired:
                    peak = max(peak, resident_megabytes(server.pid))
    print(f"The server's memory went from {first:.0f} MB to at most {peak:.0f} MB.")
    return fuzzer.returncode == 0 and peak < MAX_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    parser.add_argument("--seconds", type=int, default=90, help="for each target")
    options = parser.parse_args()
    if options.seconds < 1 or not set(options.targets) <= set(TARGETS):
        parser.error(f"The targets are {', '.join(TARGETS)}, and the seconds are at least 1.")
    python = environments.python_with("fuzz", ["atheris", "schemathesis", "--editable", str(ROOT)])
    failed = [
        target
        for target in options.targets
        if not (
            fuzz_server(python, options.seconds)
            if target == "server"
            else fuzz_parsers(python, target, options.seconds)
        )
    ]
    sys.exit(f"Faults found in: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
