"""The topics, through Confluent's client and past the proxies."""

import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from confluent_kafka import (
    Consumer, ConsumerGroupTopicPartitions, IsolationLevel, KafkaError, KafkaException, TopicPartition,
)
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic, OffsetSpec

from services import JAVA
from waiting import DEADLINE, holds_within

ORDERS = "orders"
DEAD_LETTERS = "orders.DLT"
INVOICES = "invoices"
UNINVOICED = "uninvoiced"
RECEIPTS = "restante.receipts"
PARTITIONS = 6

Place = tuple[int, int]


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Topics:
    def __init__(self, brokers: str) -> None:
        self.settings = {"bootstrap.servers": brokers, "log_level": 0}
        # Of the records that have been read, in seconds.
        self.timestamps: dict[tuple[str, Place], float] = {}
        self._brokers, self._admin = brokers, AdminClient(self.settings)
        names = ORDERS, DEAD_LETTERS, INVOICES, UNINVOICED, RECEIPTS
        new = [NewTopic(name, PARTITIONS, replication_factor=3) for name in names]
        for created in self._admin.create_topics(new).values():
            created.result()
        if not holds_within(DEADLINE, lambda: all(self.has_records(name, 0) for name in names)):
            raise TimeoutError("the topics get no leaders")

    def limit_dead_letters(self, size: int) -> None:
        limit = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)

        def is_set() -> bool:
            topic = ConfigResource(ConfigResource.Type.TOPIC, DEAD_LETTERS, incremental_configs=[limit])
            return self._admin.incremental_alter_configs([topic])[topic].exception() is None

        if not holds_within(DEADLINE, is_set):
            raise TimeoutError("Kafka does not change the topic")

    def limit_writes(self, client: str, bytes_a_second: int | None) -> None:
        """Through Kafka's own tool, since Confluent's client cannot set a quota."""
        rate = "producer_byte_rate"
        change = ["--add-config", f"{rate}={bytes_a_second}"] if bytes_a_second else ["--delete-config", rate]
        entity = ["--bootstrap-server", self._brokers, "--entity-type", "clients", "--entity-name", client]
        command = [*JAVA, "org.apache.kafka.tools.ConfigCommand", *entity, "--alter", *change]
        if not holds_within(DEADLINE, lambda: subprocess.run(command, capture_output=True).returncode == 0):
            raise TimeoutError("Kafka does not change the quota")

    def ends(self, topic: str, isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED) -> list[int]:
        asked = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in range(PARTITIONS)}
        # A client that has asked before keeps asking the leaders that it knew then.
        admin = AdminClient(self.settings)
        answers = admin.list_offsets(asked, isolation_level=isolation)
        return [answers[partition].result().offset for partition in asked]

    def has_records(self, topic: str, count: int) -> bool:
        """False also while a partition has no leader."""
        try:
            return sum(self.ends(topic)) >= count
        except KafkaException:
            return False

    def has_open_transaction(self, topic: str) -> bool:
        return bool(self.ends(topic, IsolationLevel.READ_COMMITTED) != self.ends(topic))

    def commits(self, group: str) -> list[int]:
        partitions = [TopicPartition(ORDERS, partition) for partition in range(PARTITIONS)]
        answer = self._admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group, partitions)])
        offsets = {at.partition: at.offset for at in answer[group].result().topic_partitions}
        return [offsets[partition] for partition in range(PARTITIONS)]

    def read(self, topic: str, isolation: str = "read_uncommitted") -> Iterator[tuple[Place, Record]]:
        """By default all that is there, aborted or not."""
        reading = {"group.id": "checker", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.settings | reading | {"isolation.level": isolation})
        consumer.assign([TopicPartition(topic, partition, 0) for partition in range(PARTITIONS)])
        unfinished = set(range(PARTITIONS))
        while unfinished:
            message = consumer.poll(DEADLINE)
            if message is None:
                raise TimeoutError(f"{topic} cannot be read")
            if not message.error():
                record = Record(message.key(), message.value(), message.headers() or [])
                place = message.partition(), message.offset()
                self.timestamps[topic, place] = message.timestamp()[1] / 1000
                yield place, record
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unfinished.discard(message.partition())
            else:
                raise KafkaException(message.error())
        consumer.close()
