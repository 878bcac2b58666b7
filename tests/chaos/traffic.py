"""Orders on Kafka, and a log that rotates."""

import json
import random
import threading
import time
from pathlib import Path

from confluent_kafka import Message, Producer

from topics import ORDERS, Place, Topics
from waiting import DEADLINE

FATES = {"healthy": 965, "flaky": 10, "mendable": 20, "hopeless": 3, "garbage": 2}
ORDERS_FOR_A_LINE = 4
LINES_IN_A_FILE = 5000


class Traffic:
    def __init__(self, topics: Topics, logs: Path, seed: int, rate: int) -> None:
        self.orders = 0
        self.last_line = b""
        # When Kafka confirmed each order, which was then there for all to see.
        self.confirmed: dict[Place, float] = {}
        self._producer = Producer(topics.settings | {"enable.idempotence": True, "message.timeout.ms": 0})
        self._log, self._random, self._rate = logs / "app.log", random.Random(seed), rate
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        if self._producer.flush(DEADLINE) > 0:
            raise TimeoutError("Kafka does not take the orders")

    def _run(self) -> None:
        began = time.monotonic()
        while not self._stopping.wait(0.05):
            while self.orders < (time.monotonic() - began) * self._rate:
                self._order(self.orders)
                if self.orders % ORDERS_FOR_A_LINE == 0:
                    self._line(self.orders // ORDERS_FOR_A_LINE)
                self.orders += 1
            self._producer.poll(0)

    def _order(self, number: int) -> None:
        [fate] = self._random.choices(list(FATES), list(FATES.values()))
        noise = self._random.randbytes(8)
        value = b"\xff\0" + noise if fate == "garbage" else json.dumps({"number": number, "fate": fate}).encode()
        key = self._random.choice([f"customer-{number % 1000}".encode(), noise, noise, b"", None])
        headers = [("a", noise), ("b", None), ("a", b"")]
        self._producer.produce(ORDERS, value, key, headers=headers, on_delivery=self._confirm)

    def _confirm(self, _error: object, message: Message) -> None:
        self.confirmed[message.partition(), message.offset()] = time.time()

    def _line(self, number: int) -> None:
        line = json.dumps({"number": number, "message": "订单 is stored"}, ensure_ascii=False).encode()
        if self._random.random() < 0.02:
            line = line[:-3]
        else:
            self.last_line = line
        if number > 0 and number % LINES_IN_A_FILE == 0:
            self._log.rename(f"{self._log}.{number}")
        with self._log.open("ab") as log:
            log.write(line + b"\n")
