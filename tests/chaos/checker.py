"""Audits each guarantee. The topics and files say what happened; the ledger's export is the claim that is checked."""

import base64
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from topics import Place, Record

Json = dict[str, Any]
REPLAY_LIMIT = 3
# Between a job's last look at the origin and its send: the term of its lease, and a margin.
BLIND_SECONDS = 12


@dataclass
class Evidence:
    orders: dict[Place, Record]
    dead_letters: list[Record]
    # By the consumers' journal.
    handled: set[Place]
    # What a `read_committed` reader sees of the exactly-once consumer.
    invoices: list[Record]
    uninvoiced: list[Record]
    # When each order was confirmed to its producer, and when each record was made, in seconds.
    confirmed: dict[Place, float]
    timestamps: dict[Place, float]
    # By inode and offset.
    lines: dict[Place, bytes]
    output: list[bytes]
    letters: list[Json]
    # The ids of letters that were listed along the way.
    seen: set[str]
    jobs: dict[str, Json]
    audit: list[Json]
    crashes: list[str]
    stalls: list[str]


def to_bytes(shown: str | Json | None) -> bytes | None:
    if isinstance(shown, dict):
        return base64.b64decode(shown["base64"])
    return None if shown is None else shown.encode()


def record_of(letter: Json) -> Record:
    record = letter["record"]
    headers = [(header["name"], to_bytes(header["value"])) for header in record["headers"]]
    return Record(to_bytes(record["key"]), to_bytes(record["value"]), headers)


def origin_of(letter: Json) -> Place:
    origin = letter["origin"]
    return origin["partition" if origin["kind"] == "kafka" else "inode"], origin["offset"]


def failed_at(dead_letter: Record) -> Place:
    named = [dict(dead_letter.headers)[f"kafka_dlt-original-{name}"] or b"" for name in ("partition", "offset")]
    return int.from_bytes(named[0], "big"), int.from_bytes(named[1], "big")


def unstamped(record: Record) -> Record:
    return record._replace(headers=[header for header in record.headers if not header[0].startswith("restante-replay")])


def is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


class Checker:
    def __init__(self, evidence: Evidence) -> None:
        self.all = evidence
        self.by_id = {letter["id"]: letter for letter in evidence.letters}
        self.of_orders = [letter for letter in evidence.letters if letter["consumer"] == "billing"]
        self.of_lines = [letter for letter in evidence.letters if letter["consumer"] == "logs"]
        # For each letter's id, the job and the place of each send.
        self.sends: dict[str, list[tuple[str, Place]]] = defaultdict(list)
        for place, record in evidence.orders.items():
            if replay_id := dict(record.headers).get("restante-replay-id"):
                job, letter = replay_id.decode().split(".")
                self.sends[letter].append((job, place))
        # For each partition and key, the places of the orders that were handled, and each order's number.
        self.handled_of_key: dict[tuple[int, bytes], list[tuple[Place, int]]] = defaultdict(list)
        for place in sorted(evidence.handled):
            if (key := evidence.orders[place].key) is not None:
                self.handled_of_key[place[0], key].append((place, self.number(place)))

    def number(self, place: Place) -> int:
        return int(json.loads(self.all.orders[place].value or b"")["number"])

    def newer(self, place: Place) -> Iterator[Place]:
        """Where later orders of this record's key were handled."""
        key, number = self.all.orders[place].key, self.number(place)
        return (at for at, other in ([] if key is None else self.handled_of_key[place[0], key]) if other > number)

    def job_time(self, job: str, name: str) -> float:
        time = self.all.jobs[job][name]
        return datetime.fromisoformat(time).timestamp() if time else float("inf")

    def findings(self) -> dict[str, list[str]]:
        checks: dict[str, Callable[[], Iterator[str]]] = {
            "no loss": self.no_loss,
            "no blocking": self.no_blocking,
            "exact bytes": self.exact_bytes,
            "one letter per failure": self.one_letter,
            "one send per replay": self.one_send,
            "no stale replay": self.no_stale_replay,
            "no storms": self.no_storms,
            "nothing open disappears": self.nothing_disappears,
            "true outcomes": self.true_outcomes,
            "each line once": self.each_line_once,
            "exactly once": self.exactly_once,
        }
        return {name: list(check()) for name, check in checks.items()}

    def no_loss(self) -> Iterator[str]:
        kept = {origin_of(letter) for letter in self.of_orders}
        for place in self.all.orders.keys() - self.all.handled - kept:
            yield f"the order at {place} was not handled and has no letter"
        for record in self.all.dead_letters:
            if (place := failed_at(record)) not in kept:
                yield f"the dead letter of {place} was not collected"
        delivered, kept = set(self.all.output), {origin_of(letter) for letter in self.of_lines}
        for place, line in self.all.lines.items():
            if not (line in delivered if is_json(line) else place in kept):
                yield f"the line {line!r} is lost"

    def no_blocking(self) -> Iterator[str]:
        yield from self.all.crashes + self.all.stalls

    def exact_bytes(self) -> Iterator[str]:
        for letter in self.of_orders:
            places = [origin_of(letter), *(place for _, place in self.sends.get(letter["id"], []))]
            for place in places:
                if unstamped(self.all.orders[place]) != record_of(letter) or place[0] != places[0][0]:
                    yield f"{letter['id']} differs from the record at {place}"
        for letter in self.of_lines:
            if self.all.lines.get(origin_of(letter)) != record_of(letter).value:
                yield f"{letter['id']} differs from its line"

    def one_letter(self) -> Iterator[str]:
        for letters in self.of_orders, self.of_lines:
            yield from (f"{place} has {n} letters" for place, n in Counter(map(origin_of, letters)).items() if n > 1)
        yield from (f"{letter['id']} was handled" for letter in self.of_orders if origin_of(letter) in self.all.handled)

    def one_send(self) -> Iterator[str]:
        repeats: Counter[str] = Counter()
        for letter, sends in self.sends.items():
            if len({job for job, _ in sends}) > 1:
                yield f"{letter} was sent by several jobs: {sends}"
            repeats[sends[0][0]] += len(sends) - 1
        for job, count in repeats.items():
            if count > self.all.jobs[job]["unverified"]:
                yield f"the job {job} repeated {count} sends, and owns to {self.all.jobs[job]['unverified']}"

    def no_stale_replay(self) -> Iterator[str]:
        there = self.all.confirmed | {
            place: self.job_time(job, "ended_at") for sends in self.sends.values() for job, place in sends
        }
        for letter, [(job, place), *_] in self.sends.items():
            looked = max(self.job_time(job, "created_at"), self.all.timestamps[place] - BLIND_SECONDS)
            if newer := next((at for at in self.newer(place) if at < place and there[at] < looked), None):
                yield f"{letter} was sent to {place}, after the newer order at {newer}"

    def no_storms(self) -> Iterator[str]:
        for letter_id, [(job, _), *_] in self.sends.items():
            letter = self.by_id[letter_id]
            if datetime.fromisoformat(letter["stored_at"]) > datetime.fromisoformat(self.all.jobs[job]["created_at"]):
                yield f"{letter_id} arrived after its job {job} began"
        rounds = Counter(self.all.orders[sends[0][1]].value for sends in self.sends.values())
        yield from (f"{value!r} was replayed {n} times" for value, n in rounds.items() if n > REPLAY_LIMIT)

    def nothing_disappears(self) -> Iterator[str]:
        yield from (f"{letter} is gone" for letter in self.all.seen - self.by_id.keys())
        discarded = sum(letter["state"] == "discarded" for letter in self.all.letters)
        audited = sum(entry["letters"] for entry in self.all.audit if entry["action"] == "discard")
        if discarded != audited:
            yield f"{discarded} letters are discarded, and the audit trail has {audited}"

    def true_outcomes(self) -> Iterator[str]:
        for letter in self.of_orders:
            places = [place for _, place in self.sends.get(letter["id"], [])]
            is_handled = any(place in self.all.handled for place in places)
            true = ["recovered"] if is_handled else ["bounced"] if places else ["parked", "discarded"]
            if any(event["action"] in ("offset reset", "no receipt") for event in letter.get("history", [])):
                true.append("replayed")
            if not places and letter["state"] == "open" and any(self.newer(origin_of(letter))):
                true.append("open")
            if letter["state"] not in true:
                yield f"{letter['id']} is {letter['state']}, not {' or '.join(true)}"

    def each_line_once(self) -> Iterator[str]:
        written = set(self.all.lines.values())
        for line, count in Counter(self.all.output).items():
            if count > 1 or line not in written:
                yield f"the output has {line!r} {count} times"

    def exactly_once(self) -> Iterator[str]:
        seen = Counter(map(failed_at, self.all.uninvoiced))
        for record in self.all.invoices:
            partition, offset = (record.value or b"").split()
            seen[int(partition), int(offset)] += 1
        for place, order in self.all.orders.items():
            # Replays are for the other group.
            if seen[place] != (order == unstamped(order)):
                yield f"the order at {place} has {seen[place]} invoices and letters"
