"""Prints letters whose label `fault` names what was planted: `errors` that are raised now, or made-up system `logs`."""

import datetime
import decimal
import ipaddress
import json
import random
import sqlite3
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator
from typing import Any

Order = dict[str, Any]

NAMES = ["Ann Lee", "Bo", "Çelik Aydın", "Dee O'Hara", "伊藤", "Farid al-Din", "Gus", "Иван Петров", "Jo de Wit", "Kai"]
USERS = "ann bo root admin deploy git oracle pi test guest backup nagios ubuntu kim lee mia noor olu".split()
HOSTS = "apollo boron cedar delta ember fjord gale helix iris juno kelp lark".split()
WORDS = "reports cache spool assets builds uploads exports images notes drafts".split()
LOGS = [
    "Failed password for {user} from {ip} port {n} ssh2",
    "Accepted password for {user} from {ip} port {n} ssh2",
    "Failed password for invalid user {user} from {ip} port {n} ssh2",
    "session opened for user {user} by (uid={n})",
    "session closed for user {user}",
    "Invalid user {user} from {ip}",
    "cannot open {path}: Permission denied",
    "cannot open {path}: No such file or directory",
    "lost connection to {host} after {n} ms",
    "refused connection to {host} after {n} ms",
    "{user} may not run commands on {host}",
    "quota exceeded for {user} in volume {word}",
    "mount of {word} on {host} timed out",
    "unit {word} entered the failed state",
    "Der Benutzer {name} ist auf dem Rechner {host} gesperrt",
    "用户 {user} 登录失败，来自 {ip}",
    "upstream {host} answered with status 502",
    "upstream {host} answered with status 429",
]


def store(order: Order) -> None:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE orders (name TEXT NOT NULL, city TEXT NOT NULL, n INT CHECK (n > 0))")
    database.execute("INSERT INTO orders VALUES (?, ?, ?)", (order["name"], order["city"], order["n"]))


def handle(order: Order) -> None:
    uuid.UUID(order["payment"])
    datetime.datetime.strptime(order["day"], "%Y-%m-%d")
    ipaddress.ip_address(order["ip"])
    if decimal.Decimal(order["price"]) * int(order["n"]) > 10_000:
        raise PermissionError(f"{order['name']} may not spend {order['price']} in {order['city']}")
    order["name"] and order["name"].encode(order["charset"])
    store(order)


def errors(dice: random.Random) -> Iterator[tuple[str, Order, dict[str, str]]]:
    faults: dict[str, Callable[[Order], object]] = {
        "no price": lambda order: order.pop("price"),
        "no day": lambda order: order.pop("day"),
        "name null": lambda order: order.update(name=None),
        "city null": lambda order: order.update(city=None),
        "none ordered": lambda order: order.update(n=-dice.randrange(5)),
        "n in words": lambda order: order.update(n=dice.choice(["two", "drei", "四"])),
        "dotted day": lambda order: order.update(day=f"{dice.randint(1, 28)}.12.2026"),
        "host for ip": lambda order: order.update(ip=dice.choice(HOSTS)),
        "short payment": lambda order: order.update(payment=order["payment"][:12]),
        "price with comma": lambda order: order.update(price=order["price"].replace(".", ",")),
        "over the limit": lambda order: order.update(price=f"{dice.randint(10_001, 99_999)}.00"),
        "unknown charset": lambda order: order.update(charset=dice.choice(WORDS)),
    }
    for _ in range(600):
        order: Order = {
            "name": dice.choice(NAMES),
            "city": dice.choice(["Le Havre", "Köln", "青岛", "Oslo"]),
            "payment": str(uuid.UUID(int=dice.getrandbits(128))),
            "day": f"2026-12-{dice.randint(10, 28)}",
            "ip": f"10.0.0.{dice.randrange(255)}",
            "price": f"{dice.randint(1, 900)}.{dice.randint(10, 99)}",
            "n": dice.randint(1, 9),
            "charset": "utf-8",
        }
        fault = dice.choice(list(faults))
        faults[fault](order)
        try:
            handle(order)
        except Exception as error:
            yield fault, order, {"type": type(error).__name__, "message": str(error), "trace": traceback.format_exc()}


def logs(dice: random.Random) -> Iterator[tuple[str, Order, dict[str, str]]]:
    for form in dice.choices(LOGS, k=2000):
        user, host, word = dice.choice(USERS), dice.choice(HOSTS), dice.choice(WORDS)
        name, path = dice.choice(NAMES), f"/home/{user}/{word}.txt"
        ip, n = f"10.1.{dice.randrange(255)}.{dice.randrange(255)}", dice.randrange(60_000)
        yield form, {}, {"message": form.format(user=user, host=host, word=word, name=name, path=path, ip=ip, n=n)}


def main(kind: str) -> None:
    for fault, order, failure in {"errors": errors, "logs": logs}[kind](random.Random(1)):
        origin = {"kind": "kafka", "topic": "orders", "partition": 0}
        letter = {"consumer": kind, "record": {"value": json.dumps(order)}, "origin": origin, "failure": failure}
        print(json.dumps(letter | {"labels": {"fault": fault}}))


if __name__ == "__main__":
    main(sys.argv[1])
