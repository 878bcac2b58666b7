"""The manual's consumer: BROKERS TOPIC GROUP RECEIPTS_TOPIC. It prints each value that it handles."""

import json
import sys

from confluent_kafka import Consumer, Message, Producer

BROKERS, TOPIC, GROUP, RECEIPTS = sys.argv[1:]
producer = Producer({"bootstrap.servers": BROKERS})


def handle(message: Message) -> None:
    print("handled", (message.value() or b"").decode(), flush=True)


def consume(message: Message) -> None:
    topic, headers = message.topic(), message.headers() or []
    addresses = [(value or b"").decode(errors="replace") for name, value in headers if name == "restante-replay-for"]
    is_ours = f"{topic}:{GROUP}" in addresses or not any(one.startswith(f"{topic}:") for one in addresses)
    if is_ours:
        handle(message)  # raises if it fails
    if replay_id := dict(headers).get("restante-replay-id"):
        receipt = {"replay_id": replay_id.decode(errors="replace"), "topic": topic, "group": GROUP}
        producer.produce(RECEIPTS, json.dumps(receipt | {"outcome": "handled" if is_ours else "skipped"}))
        producer.poll(0)


consumer = Consumer({"bootstrap.servers": BROKERS, "group.id": GROUP, "auto.offset.reset": "earliest"})
consumer.subscribe([TOPIC])
while True:
    if (polled := consumer.poll(0.1)) is not None and not polled.error():
        consume(polled)
        consumer.commit(polled)
