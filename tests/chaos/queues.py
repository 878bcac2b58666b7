"""Traffic on RabbitMQ, Valkey and a table: dead letters, and lines for pipelines. No two messages are equal."""

import contextlib
import itertools
import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

import pg8000.native
import pika
import redis

from services import Services

# Each has a dead-letter queue or stream, and gets its replays.
QUEUES, STREAM = ("classic", "quorum"), "jobs"
# Pipelines read these.
LINE_QUEUE, LINE_STREAM = "queued-lines", "streamed-lines"
# Each writes to the table. The slow one's rows appear behind those of the other.
TABLE, QUICK_WRITER, SLOW_WRITER = "failed_messages", "quick-writer", "slow-writer"
UNAVAILABLE = (pika.exceptions.AMQPError, redis.RedisError, pg8000.native.Error, OSError)

Send = Callable[[str, bytes], None]


class Queues:
    def __init__(self, services: Services, rate: int) -> None:
        # By origin: what was sent, and what of that its server has confirmed.
        self.sent: dict[str, set[bytes]] = defaultdict(set)
        self.confirmed: dict[str, set[bytes]] = defaultdict(set)
        self._rabbit = pika.ConnectionParameters("127.0.0.1", services.rabbit.port)
        self._valkey = redis.Redis("127.0.0.1", services.valkey.port, protocol=2, retry=None)
        self._postgres = urlsplit(services.postgres.url)
        self._pause, self._stopping = 1 / rate, threading.Event()
        with pika.BlockingConnection(self._rabbit) as connection:
            for name in (*QUEUES, *(f"{queue}.dlq" for queue in QUEUES), LINE_QUEUE):
                kind = "classic" if name == "classic.dlq" else "quorum"
                connection.channel().queue_declare(name, durable=True, arguments={"x-queue-type": kind})
        for stream in STREAM, LINE_STREAM:
            self._valkey.xgroup_create(stream, "workers", mkstream=True)
        with self._database() as database:
            database.run(f"CREATE TABLE {TABLE} (id bigserial PRIMARY KEY, writer text, payload bytea)")
        senders = [
            (self._publishing, [*QUEUES, LINE_QUEUE]),
            (self._adding, [STREAM, LINE_STREAM]),
            (self._inserting, [QUICK_WRITER]),
            (self._inserting, [SLOW_WRITER]),
        ]
        self._threads = [threading.Thread(target=self._run, args=sender, daemon=True) for sender in senders]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _run(self, connect: Callable[[], contextlib.AbstractContextManager[Send]], origins: list[str]) -> None:
        messages = enumerate(itertools.cycle(origins))
        while not self._stopping.wait(0.5):
            with contextlib.suppress(*UNAVAILABLE), connect() as send:
                while not self._stopping.wait(self._pause):
                    number, origin = next(messages)
                    body = json.dumps({"origin": origin, "number": number}).encode()
                    self.sent[origin].add(body)
                    send(origin, body)
                    self.confirmed[origin].add(body)

    @contextlib.contextmanager
    def _publishing(self) -> Iterator[Send]:
        with pika.BlockingConnection(self._rabbit) as connection:
            channel = connection.channel()
            channel.confirm_delivery()

            def send(origin: str, body: bytes) -> None:
                death = {"queue": origin, "reason": "rejected", "count": 1, "exchange": "", "routing-keys": [origin]}
                queue, headers = (origin, {}) if origin == LINE_QUEUE else (f"{origin}.dlq", {"x-death": [death]})
                channel.basic_publish("", queue, body, pika.BasicProperties(delivery_mode=2, headers=headers), True)

            yield send

    @contextlib.contextmanager
    def _adding(self) -> Iterator[Send]:
        def send(origin: str, body: bytes) -> None:
            stream, more = (origin, {}) if origin == LINE_STREAM else (f"{origin}:dlq", {"error": "timeout"})
            self._valkey.xadd(stream, {"payload": body} | more)

        yield send

    def _database(self) -> pg8000.native.Connection:
        url = self._postgres
        return pg8000.native.Connection(url.username, url.hostname, url.path[1:], url.port, url.password)

    @contextlib.contextmanager
    def _inserting(self) -> Iterator[Send]:
        with self._database() as database:
            def send(origin: str, body: bytes) -> None:
                database.run("BEGIN")
                database.run(f"INSERT INTO {TABLE} VALUES (DEFAULT, :writer, :payload)", writer=origin, payload=body)
                self._stopping.wait(2 if origin == SLOW_WRITER else 0)
                database.run("COMMIT")

            yield send

    def replays(self) -> dict[str, list[tuple[str, bytes]]]:
        """The replay id and the body of what each origin has got. Nothing else reads those."""
        entries = self._valkey.xrange(STREAM)
        found = {STREAM: [(fields[b"restante-replay-id"].decode(), fields[b"payload"]) for _, fields in entries]}
        with pika.BlockingConnection(self._rabbit) as connection:
            channel = connection.channel()
            for queue in QUEUES:
                held = channel.queue_declare(queue, passive=True).method.message_count
                messages = itertools.islice(channel.consume(queue, auto_ack=True), held)
                found[queue] = [(properties.headers["restante-replay-id"], body) for _, properties, body in messages]
                channel.cancel()
        return found
