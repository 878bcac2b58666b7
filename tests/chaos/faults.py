"""Faults, several at a time. A seed fixes their kinds and lengths; the machine decides what they meet."""

import contextlib
import operator
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from confluent_kafka import KafkaException

from programs import Program, Programs
from proxy import Proxy
from queue_servers import Server
from services import Services
from topics import ORDERS, Topics
from waiting import holds_within

KINDS = {
    "kill": 8, "pause": 3, "cut": 2, "mute": 2, "broker": 2, "postgres": 1, "disk": 1, "corner": 1, "quota": 2,
    "zombie": 1, "rabbitmq": 1, "valkey": 1,
}


class Fault(NamedTuple):
    name: str
    # No two faults have the same target at once.
    targets: list[Hashable]
    play: Callable[[], None]


class Faults:
    def __init__(self, services: Services, topics: Topics, programs: Programs, seed: int, is_sabotaged: bool) -> None:
        self._services, self._topics, self._programs = services, topics, programs
        self._random, self._is_sabotaged = random.Random(seed), is_sabotaged

    def run(self, kinds: list[str], seconds: float) -> Counter[str]:
        """Plays each kind once, and then any until the time is over. Returns when all is mended."""
        began, first = time.monotonic(), self._random.sample(kinds, len(kinds))
        played: Counter[str] = Counter()
        playing: dict[Hashable, Future[None]] = {}
        with ThreadPoolExecutor(16) as threads:
            while first or time.monotonic() - began < seconds:
                kind = first.pop() if first else self._random.choices(kinds, [KINDS[kind] for kind in kinds])[0]
                fault = self._draw(kind)
                time.sleep(self._random.uniform(1, 5))
                for target in playing.keys() & fault.targets:
                    playing.pop(target).result()
                print(f"{time.monotonic() - began:7.1f} s  {fault.name}", flush=True)
                playing |= dict.fromkeys(fault.targets, threads.submit(fault.play))
                played[kind] += 1
        for future in playing.values():
            future.result()
        return played

    def _draw(self, kind: str) -> Fault:
        services, programs, choice = self._services, self._programs, self._random.choice
        consumers = [*programs.consumers, *programs.invoicers]
        program = choice([*consumers, *programs.servers, *programs.pipelines, *programs.slow_replayers])
        # Some outlast a lease, a session and a send's timeout.
        seconds = choice([1, 2, 3, 4, 6, 15])
        node, is_orderly = choice(range(3)), choice([False, True])
        kafka = [broker.proxy for broker in services.brokers]
        places = {"Kafka": kafka, f"broker {node}": [kafka[node]], "PostgreSQL": [services.postgres.proxy]}
        places |= {"RabbitMQ": [services.rabbit.proxy], "Valkey": [services.valkey.proxy]}
        place, proxies = choice(list(places.items()))
        how = "stop" if is_orderly else "kill"
        return {
            "kill": Fault(f"kill {program.name}", [program], lambda: hit(program, signal.SIGKILL)),
            "pause": Fault(f"pause {program.name} for {seconds} s", [program], lambda: pause(program, seconds)),
            "cut": Fault(f"cut {place} for {seconds} s", [*proxies], lambda: disturb(proxies, Proxy.cut, seconds)),
            "mute": Fault(f"mute {place} for {seconds} s", [*proxies], lambda: disturb(proxies, Proxy.mute, seconds)),
            "broker": Fault(f"{how} broker {node}", ["brokers"], lambda: self._restart_broker(node, is_orderly)),
            "postgres": Fault(f"crash PostgreSQL for {seconds} s", ["postgres"], lambda: self._crash_postgres(seconds)),
            "rabbitmq": Fault("kill RabbitMQ", ["rabbitmq"], lambda: restart(services.rabbit.server)),
            "valkey": Fault("kill Valkey", ["valkey"], lambda: restart(services.valkey.server)),
            "disk": Fault(f"fill the disk for {seconds} s", ["disk"], lambda: self._fill_disk(seconds)),
            "quota": Fault(f"limit Restante's writes for {seconds} s", ["brokers"], lambda: self._throttle(seconds)),
            "corner": Fault("kill the consumers while no place takes their letters", ["disk"], self._corner),
            "zombie": Fault("kill one invoicer, and freeze the other", [*programs.invoicers], self._zombie),
        }[kind]

    def _restart_broker(self, node: int, is_orderly: bool) -> None:
        broker = self._services.brokers[node]
        broker.process.send_signal(signal.SIGTERM if is_orderly else signal.SIGKILL)
        broker.process.wait()
        broker.start()
        broker.wait_until_up()

    def _crash_postgres(self, seconds: int) -> None:
        self._services.postgres.crash()
        time.sleep(seconds)
        self._services.postgres.start()

    def _fill_disk(self, seconds: int) -> None:
        with self._services.disk.full():
            time.sleep(seconds)

    def _throttle(self, seconds: int) -> None:
        self._topics.limit_writes("restante", 2000)
        time.sleep(seconds)
        self._topics.limit_writes("restante", None)

    def _zombie(self) -> None:
        """It wakes after its session and its transaction have timed out."""
        killed, frozen = self._programs.invoicers
        hit(killed, signal.SIGKILL)
        pause(frozen, 25)

    def _corner(self) -> None:
        consumers = self._programs.consumers

        def stalls() -> int:
            return sum(consumer.log.read_bytes().count(b"no place takes") for consumer in consumers)

        before = stalls()
        with self._services.disk.full():
            self._topics.limit_dead_letters(100)
            holds_within(60, lambda: stalls() > before)
            # Time for a few commits.
            time.sleep(3)
            if self._is_sabotaged:
                # Only a commit past the letters loses them, and a true consumer makes none.
                with contextlib.suppress(KafkaException):
                    ends = self._topics.ends(ORDERS)
                    holds_within(60, lambda: all(map(operator.ge, self._topics.commits("billing"), ends)))
            for consumer in consumers:
                hit(consumer, signal.SIGKILL)
            self._topics.limit_dead_letters(1 << 20)


def restart(server: Server) -> None:
    server.kill()
    server.start()
    server.wait_until_up()


def hit(program: Program, number: signal.Signals) -> None:
    if not holds_within(60, program.is_running):
        raise TimeoutError(f"{program.name} does not run")
    program.send(number)


def pause(program: Program, seconds: int) -> None:
    hit(program, signal.SIGSTOP)
    time.sleep(seconds)
    program.send(signal.SIGCONT)


def disturb(proxies: list[Proxy], how: Callable[[Proxy], None], seconds: int) -> None:
    for proxy in proxies:
        how(proxy)
    time.sleep(seconds)
    for proxy in proxies:
        proxy.restore()
