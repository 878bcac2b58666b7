#!/usr/bin/env python3
"""A fleet of thermometers, some of whose reports are bad. It needs only Python's standard library."""

import argparse
import collections
import datetime
import json
import random
import socket
import struct
import sys
import time
from typing import Any, Iterator, NamedTuple

FAULTS = {"truncated": 0.04, "out_of_range": 0.04, "incomplete": 0.04}

# Its sensor is stuck, and it starts again and again, so it reports three times as often.
STUCK = "d-7"
# Every fourth device has it, and the registry does not know. It has renamed the humidity's field.
BAD_FIRMWARE = "2.0"


class Device(NamedTuple):
    id: str
    model: str
    firmware: str
    is_registered: bool

    @property
    def running(self) -> str:
        return BAD_FIRMWARE if int(self.id[2:]) % 4 == 0 else self.firmware


class Report(NamedTuple):
    device: Device
    kind: str
    time: str
    payload: str

    @property
    def topic(self) -> str:
        return f"iot/{self.device.id}/telemetry"


def fleet(size: int) -> list[Device]:
    """Every twentieth device, from d-17 on, is missing from the registry."""
    return [
        Device(f"d-{n}", "th-100" if n % 4 == 1 and n % 20 != 17 else "th-200", f"1.{n % 3}", n % 20 != 17)
        for n in range(1, size + 1)
    ]


def report(device: Device, millis: int, chance: random.Random) -> Report:
    kinds = {"good": 1 - sum(FAULTS.values()), **FAULTS} if device.is_registered else {"unregistered": 1.0}
    kind = chance.choices(list(kinds), list(kinds.values()))[0]
    kind = "stuck" if device.id == STUCK else "renamed" if device.running == BAD_FIRMWARE else kind
    celsius = chance.uniform(120, 200) if kind == "out_of_range" else chance.uniform(-10, 40)
    celsius = 850.0 if kind == "stuck" else celsius
    humidity = None if kind == "incomplete" else chance.randint(20, 99)
    moment = datetime.datetime.fromtimestamp(millis // 1000, datetime.timezone.utc)
    text = f"{moment:%Y-%m-%dT%H:%M:%S}.{millis % 1000:03}Z"

    head: dict[str, Any] = {"model": device.model, "firmware": device.running}
    if device.model == "th-100":
        head |= {"device_id": device.id, "time": text}
        values: dict[str, Any] = {"temp": round(celsius, 1), "hum": humidity}
    else:
        head |= {"id": device.id, "ts": millis}
        values = {"temp_f": round(celsius * 9 / 5 + 32, 1), "rh": humidity, "battery": chance.randint(5, 100)}
    if kind == "renamed":
        values["humidity"] = values.pop("rh")
    values = {name: value for name, value in values.items() if value is not None}
    payload = json.dumps(head | (values if device.model == "th-100" else {"data": values}))
    if kind == "truncated":
        # After the time, so that no two reports are alike.
        payload = payload[:chance.randrange(len(json.dumps(head)), len(payload))]
    return Report(device, kind, text, payload)


def reports(devices: list[Device], each: int, seed: int) -> Iterator[Report]:
    """Each device reports once a minute, up to now."""
    chance, now = random.Random(seed), time.time_ns() // 1_000_000
    for minutes_ago in reversed(range(each)):
        for device in devices:
            for seconds_ago in [40, 20, 0] if device.id == STUCK else [0]:
                yield report(device, now - minutes_ago * 60_000 - seconds_ago * 1000, chance)


class Publisher:
    """As much of MQTT 3.1.1 as it takes to publish at QoS 1."""

    def __init__(self, address: str) -> None:
        host, _, port = address.partition(":")
        self.socket = socket.create_connection((host, int(port or 1883)), timeout=60)
        self.answers = self.socket.makefile("rb")
        # Level 4, a clean session, no keep-alive, and an id of the broker's choice.
        self.exchange(0x10, self.string("MQTT") + b"\x04\x02\x00\x00" + self.string(""), b"\x20\x02\x00\x00")

    def publish(self, topic: str, payload: str) -> None:
        self.exchange(0x32, self.string(topic) + b"\x00\x01" + payload.encode(), b"\x40\x02\x00\x01")

    def exchange(self, kind: int, body: bytes, expected: bytes) -> None:
        header, length = bytearray([kind]), len(body)
        while length > 127:
            length, digit = divmod(length, 128)
            header.append(digit | 0x80)
        self.socket.sendall(bytes(header) + bytes([length]) + body)
        if self.answers.read(len(expected)) != expected:
            raise ConnectionError("the broker refused")

    @staticmethod
    def string(text: str) -> bytes:
        return struct.pack(">H", len(text.encode())) + text.encode()


def send(arguments: argparse.Namespace) -> None:
    publisher = Publisher(arguments.broker) if arguments.command == "publish" else None
    sent, began = list(reports(fleet(arguments.devices), arguments.reports, arguments.seed)), time.monotonic()
    for index, one in enumerate(sent):
        if arguments.rate:
            time.sleep(max(0.0, began + index / arguments.rate - time.monotonic()))
        if publisher:
            publisher.publish(one.topic, one.payload)
        else:
            print(json.dumps({"topic": one.topic, "payload": one.payload}))
    if arguments.tally:
        with open(arguments.tally, "w", encoding="utf-8") as tally:
            for device, kind, moment, payload in sent:
                names = {"device_id": device.id, "model": device.model, "firmware": device.running}
                print(json.dumps(names | {"kind": kind, "time": moment, "payload": payload}), file=tally)
    kinds = collections.Counter(one.kind for one in sent)
    print(", ".join(f"{count} {kind}" for kind, count in kinds.most_common()), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("command", choices=["registry", "publish", "envelopes"],
                        help="print the registry; publish reports over MQTT; or print them in envelopes, for Kafka")
    parser.add_argument("--devices", type=int, default=20, help="the size of the fleet")
    parser.add_argument("--reports", type=int, default=10, help="how many each device sends")
    parser.add_argument("--broker", default="localhost:1883", help="where to publish")
    parser.add_argument("--rate", type=float, default=0, help="reports a second; 0 is no limit")
    parser.add_argument("--seed", type=int, default=1, help="decides the values and the faults")
    parser.add_argument("--tally", metavar="FILE", help="write each report and its kind there, as JSON Lines")
    arguments = parser.parse_args()
    if arguments.command == "registry":
        print("device_id,model,firmware,status")
        for device in fleet(arguments.devices):
            if device.is_registered:
                print(f"{device.id},{device.model},{device.firmware},active")
        return
    try:
        send(arguments)
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
