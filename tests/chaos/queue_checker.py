"""Audits the guarantees for queues, streams and a table. Their senders say what happened; the export is the claim."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from checker import Json, to_bytes
from queues import STREAM


@dataclass
class QueueChecker:
    # Each by its origin.
    sent: dict[str, set[bytes]]
    confirmed: dict[str, set[bytes]]
    replays: dict[str, list[tuple[str, bytes]]]
    delivered: dict[str, set[bytes]]
    letters: list[Json]
    jobs: dict[str, Json]

    def findings(self) -> dict[str, list[str]]:
        return {
            "no loss": list(self.no_loss()),
            "one letter per failure": list(self.one_letter()),
            "one send per replay": list(self.one_send()),
        }

    def of(self, origin: str) -> list[Json]:
        return [one for one in self.letters if origin in ((one.get("queue") or {}).get("name"), one["consumer"])]

    def kept(self, origin: str) -> Counter[bytes | None]:
        values = [to_bytes(letter["record"]["value"]) for letter in self.of(origin)]
        return Counter([*values, *self.delivered.get(origin, [])])

    def no_loss(self) -> Iterator[str]:
        for origin, confirmed in self.confirmed.items():
            yield from (f"{body!r} is lost" for body in confirmed - self.kept(origin).keys())

    def one_letter(self) -> Iterator[str]:
        for origin, sent in self.sent.items():
            kept = self.kept(origin).items()
            yield from (f"{body!r} is kept {n} times" for body, n in kept if n > (body in sent))

    def one_send(self) -> Iterator[str]:
        repeats: Counter[str] = Counter()
        for origin, replays in self.replays.items():
            letters = {letter["id"]: letter for letter in self.of(origin)}
            sends = Counter((*replay_id.partition(".")[::2], body) for replay_id, body in replays)
            for (job, letter, body), times in sends.items():
                repeats[job] += times - 1
                if body != to_bytes(letters[letter]["record"]["value"]) or origin == STREAM and times > 1:
                    yield f"{letter} was sent {times} times, as {body!r}"
            jobs = Counter(letter for _, letter, _ in sends)
            yield from (f"{letter} was sent by {jobs[letter]} jobs" for letter in letters if jobs[letter] != 1)
        for job, count in repeats.items():
            if count > self.jobs[job]["unverified"]:
                yield f"the job {job} repeated {count} sends, and owns to {self.jobs[job]['unverified']}"
