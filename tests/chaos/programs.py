"""Restante's processes, each started again when it ends, as a supervisor or a stubborn operator would."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path
from typing import Any

from queues import LINE_QUEUE, LINE_STREAM, QUEUES, STREAM, TABLE
from services import Services

Json = dict[str, Any]
REPLAYED = "consumer:billing stage:handle"
HOPELESS = "amount"
QUEUED = f"topic:{','.join(QUEUES)},{STREAM}"
DISCARDED = "consumer:billing stage:deserialize"


class Program:
    def __init__(self, name: str, command: list[str], folder: Path, environment: dict[str, str], rest: float) -> None:
        self.name, self.log = name, folder / f"{name}.log"
        # How it ended when that was neither our signal nor an error of its own telling.
        self.crashes: list[int] = []
        self._command, self._environment, self._rest = command, environment, rest
        self._stopping, self._starting = threading.Event(), threading.Lock()
        self._process = self._start()
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def _start(self) -> subprocess.Popen[bytes]:
        with self.log.open("a") as log:
            folder, environment, nothing = self.log.parent, self._environment, subprocess.DEVNULL
            return subprocess.Popen(self._command, cwd=folder, env=environment, stdin=nothing, stdout=log, stderr=log)

    def _supervise(self) -> None:
        while True:
            code = self._process.wait()
            if code not in (0, 1, -signal.SIGKILL, -signal.SIGTERM):
                self.crashes.append(code)
            self._stopping.wait(self._rest)
            with self._starting:
                if self._stopping.is_set():
                    return
                self._process = self._start()

    def is_running(self) -> bool:
        return self._process.returncode is None

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def stop(self, number: signal.Signals = signal.SIGKILL) -> None:
        with self._starting:
            self._stopping.set()
            self.send(number)
        self._thread.join()


class Programs:
    def __init__(self, built: Path, folder: Path, services: Services) -> None:
        self._restante, self._folder = str(built / "restante"), folder
        self._direct = {"RESTANTE_LEDGER": services.postgres.url, "RESTANTE_BROKERS": services.kafka}
        proxied = {"RESTANTE_LEDGER": services.postgres.proxied_url, "RESTANTE_BROKERS": services.proxied_kafka}
        # These are known by their addresses, so every command has the same.
        for environment in self._direct, proxied:
            environment["RESTANTE_RABBITMQ"] = services.rabbit.proxied_url
            environment["RESTANTE_REDIS"] = services.valkey.proxied_url
        disk = services.disk.path
        self.journal, self.logs, self.output = folder / "journal", folder / "logs", disk / "out.jsonl"
        self.spools = disk / "spools"
        self.logs.mkdir()
        (folder / "restante.toml").write_text(f"""
[consumer.invoicing]
filters = true

[inbox.rows]
database = "{services.postgres.proxied_url}"
table = "{TABLE}"
fields = {{ value = "payload", consumer = "writer" }}
""")
        self.ask("collect", "--until-end")

        def restante(name: str, *arguments: object, rest: float = 0.3) -> Program:
            return Program(name, [self._restante, *map(str, arguments)], folder, proxied, rest)

        def consumer(name: str, *files: object) -> Program:
            command = [built / "chaos-consumer", services.proxied_kafka, *files]
            group = ["session.timeout.ms=6000", "heartbeat.interval.ms=500"]
            return Program(name, [*map(str, command), *group], folder, dict(os.environ), 0.3)

        replay = ["replay", REPLAYED, "--yes", "--skip", "stale"]
        # A canary would halt on these every time, long before they are parked.
        mended, hopeless = [*replay, f"not:{HOPELESS}"], [*replay, HOPELESS, "--canary", "0", "--halt-above", "100%"]
        self.consumers = [consumer(name, self.journal, self.spools / name) for name in ("consumer-1", "consumer-2")]
        self.invoicers = [consumer(name, "-", "-") for name in ("invoicer-1", "invoicer-2")]
        self.servers = [restante(f"serve-{number}", "serve", "--listen", "127.0.0.1:0") for number in (1, 2)]
        of_file = restante(
            "pipeline", "run", "logs/app.log*", "--name", "logs", "--parse", "json", "--follow", "--to", self.output,
            "--checkpoints", disk / "checkpoints", "--letters", "ledger", "--letters", f"spool:{self.spools}",
        )
        self.line_outputs = {origin: folder / f"{origin}.jsonl" for origin in (LINE_QUEUE, LINE_STREAM)}
        self.pipelines = [of_file] + [
            restante(origin, "run", f"{kind}:{origin}", "--name", origin, "--follow", "--to", self.line_outputs[origin])
            for kind, origin in [("rabbitmq", LINE_QUEUE), ("redis", LINE_STREAM)]
        ]
        self.slow_replayers = [
            restante("slow-replay", *mended, "--rate", 50, rest=1),
            restante("queue-replay", "replay", QUEUED, "--yes", "--canary", 0, "--rate", 200, rest=3),
        ]
        others = [
            restante("replay", *mended, rest=6),
            restante("hopeless-replay", *hopeless, rest=3),
            restante("discard", "discard", DISCARDED, "--reason", "garbage", "--yes", rest=5),
        ]
        self.all = [*self.consumers, *self.invoicers, *self.servers, *self.pipelines, *self.slow_replayers, *others]

    def delivered(self) -> dict[str, set[bytes]]:
        """What the pipelines have written of each queue and stream."""
        return {origin: set(path.read_bytes().splitlines()) for origin, path in self.line_outputs.items()}

    def ask(self, *arguments: str) -> list[Json]:
        """Runs a command past the proxies."""
        command = [self._restante, "--json", *arguments]
        done = subprocess.run(command, cwd=self._folder, env=self._direct, check=True, capture_output=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def stop(self, number: signal.Signals = signal.SIGKILL) -> None:
        for program in self.all:
            program.stop(number)
