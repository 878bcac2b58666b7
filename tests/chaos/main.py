"""The fault campaign: traffic and faults, then a wait for all to settle, then the audit."""

import argparse
import contextlib
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path

from confluent_kafka import KafkaException

from checker import Checker, Evidence
from faults import KINDS, Faults
from programs import QUEUED, REPLAYED, Programs
from queue_checker import QueueChecker
from queues import Queues
from services import Services
from topics import DEAD_LETTERS, INVOICES, ORDERS, UNINVOICED, Place, Topics
from traffic import Traffic
from waiting import DEADLINE, holds_within

ORDERS_FOR_A_MESSAGE = 20


def unsettled(topics: Topics, programs: Programs, traffic: Traffic, queues: Queues) -> list[str]:
    """What is still under way, in the order in which a record passes it."""
    try:
        ends = topics.ends(ORDERS)
        waits = {f"{group} is behind": topics.commits(group) != ends for group in ("billing", "invoicing")}
        waits["a transaction is open"] = any(map(topics.has_open_transaction, (INVOICES, UNINVOICED)))
        waits["the pipeline is behind"] = traffic.last_line not in programs.output.read_bytes()[-4096:]
        waits["a spool has letters"] = any(path.stat().st_size for path in programs.spools.rglob("*.jsonl"))
        for origin, lines in programs.delivered().items():
            waits[f"the pipeline of {origin} is behind"] = not queues.confirmed[origin] <= lines
        # The rest starts processes, which would take the CPU from what is behind.
        if behind := [what for what, is_so in waits.items() if is_so]:
            return behind
        programs.ask("collect", "--until-end")
        [queued] = programs.ask("count", QUEUED, "state:open,replaying")
        waits["letters of queues are not sent"] = queued["count"] > 0
        jobs = programs.ask("replays", "list", "--all")
        for job in jobs:
            if job["status"] == "paused":
                programs.ask("replays", "cancel", job["id"])
        [count] = programs.ask("count", "consumer:billing state:open,replaying,replayed")
        [preview] = programs.ask("replay", REPLAYED, "--dry-run")
        stale = sum(risk["letters"] - risk["unchecked"] for risk in preview["risk_details"] if risk["risk"] == "stale")
        left = count["count"] - stale - sum(job["reset"] + job["unconfirmed"] for job in jobs)
        waits[f"{left} letters have no outcome"] = left > 0
        waits["replays go on"] = topics.ends(ORDERS) != ends
    except (KafkaException, subprocess.CalledProcessError, FileNotFoundError) as error:
        return [str(error)]
    return [what for what, is_so in waits.items() if is_so]


def note_letters(programs: Programs, seen: set[str], done: threading.Event) -> None:
    while not done.wait(5):
        with contextlib.suppress(subprocess.CalledProcessError):
            seen.update(letter["id"] for letter in programs.ask("letters", "state:open", "--limit", "100"))


def gather(topics: Topics, programs: Programs, traffic: Traffic, seen: set[str], stalls: list[str]) -> Evidence:
    lines: dict[Place, bytes] = {}
    for path in programs.logs.iterdir():
        inode, offset = path.stat().st_ino, 0
        for line in path.read_bytes().splitlines():
            lines[inode, offset] = line
            offset += len(line) + 1
    journal = (line.split() for line in programs.journal.read_text().splitlines())
    return Evidence(
        orders=dict(topics.read(ORDERS)),
        dead_letters=[record for _, record in topics.read(DEAD_LETTERS)],
        handled={(int(partition), int(offset)) for partition, offset in journal},
        invoices=[record for _, record in topics.read(INVOICES, "read_committed")],
        uninvoiced=[record for _, record in topics.read(UNINVOICED, "read_committed")],
        confirmed=traffic.confirmed,
        timestamps={place: time for (topic, place), time in topics.timestamps.items() if topic == ORDERS},
        lines=lines,
        output=programs.output.read_bytes().splitlines(),
        letters=programs.ask("export"),
        seen=seen,
        jobs={job["id"]: job for job in programs.ask("replays", "list", "--all")},
        audit=programs.ask("audit", "--all"),
        crashes=[f"{program.name} ended with {code}" for program in programs.all for code in program.crashes],
        stalls=stalls,
    )


def campaign(options: argparse.Namespace, folder: Path) -> dict[str, list[str]]:
    with contextlib.ExitStack() as ending:
        services = Services(folder, ending)
        topics = Topics(services.kafka)
        queues = Queues(services, max(1, options.rate // ORDERS_FOR_A_MESSAGE))
        programs = Programs(options.built, folder, services)
        ending.callback(programs.stop)
        traffic = Traffic(topics, programs.logs, options.seed, options.rate)
        if not holds_within(DEADLINE, lambda: programs.journal.exists() and programs.journal.stat().st_size > 0):
            raise TimeoutError("no order is handled")

        seen: set[str] = set()
        done = threading.Event()
        threading.Thread(target=note_letters, args=(programs, seen, done), daemon=True).start()
        # A short campaign could end before a letter is listed, or lose all that it has to replay.
        if not holds_within(DEADLINE, lambda: bool(seen) and topics.has_records(DEAD_LETTERS, 20)):
            raise TimeoutError("no letters arrive")
        faults = Faults(services, topics, programs, options.seed, is_sabotaged=bool(options.expect))
        played = faults.run(options.only or list(KINDS), options.minutes * 60)
        done.set()
        traffic.stop()
        queues.stop()
        print(f"{played.total()} faults: {dict(played)}; waiting for all to settle", flush=True)
        is_settled = holds_within(DEADLINE, lambda: not unsettled(topics, programs, traffic, queues))
        stalls = [] if is_settled else unsettled(topics, programs, traffic, queues)
        programs.stop(signal.SIGTERM)
        evidence = gather(topics, programs, traffic, seen, stalls)
        replays, delivered = queues.replays(), programs.delivered()

    of_queues = QueueChecker(queues.sent, queues.confirmed, replays, delivered, evidence.letters, evidence.jobs)
    checker = Checker(evidence)
    sends = sum(map(len, checker.sends.values()))
    print(f"{traffic.orders} orders, {len(evidence.lines)} lines, {len(evidence.dead_letters)} dead letters")
    print(f"{len(evidence.letters)} letters: {dict(Counter(letter['state'] for letter in evidence.letters))}")
    print(f"{len(evidence.jobs)} replays, {sends} sends, {sends - len(checker.sends)} of them repeats")
    print(f"{sum(job['confirmed'] for job in evidence.jobs.values())} confirmed; {len(evidence.invoices)} invoices")
    print(f"{sum(map(len, queues.confirmed.values()))} messages, {sum(map(len, replays.values()))} replays to queues")
    has_run = sends and checker.of_lines and seen and all(replays.values()) and all(delivered.values())
    # The traffic's own producer repeats an order when its epoch changes, with the same time and noise.
    replayed = {place for places in checker.sends.values() for _, place in places}
    ordered = {(evidence.timestamps[at], one.headers[0]) for at, one in evidence.orders.items() if at not in replayed}
    if len(ordered) != traffic.orders:
        raise RuntimeError(f"{traffic.orders} orders were made, and the topic has {len(ordered)}")
    if not has_run:
        raise RuntimeError("the campaign did not run the whole loop")
    more = of_queues.findings()
    return {guarantee: found + more.get(guarantee, []) for guarantee, found in checker.findings().items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/chaos", epilog="also: --debug for a debug build, and --sabotage")
    parser.add_argument("built", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=15, help="of faults (default: 15)")
    parser.add_argument("--rate", type=int, default=1200, help="orders a second (default: 1200)")
    parser.add_argument("--only", action="append", choices=KINDS, help="this kind of fault, and no other")
    parser.add_argument("--expect", metavar="GUARANTEE", help="succeed only if this one is broken")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    # Where the `postgres` user can reach it.
    folder = Path(tempfile.mkdtemp(prefix="restante-chaos.", dir="/tmp"))
    folder.chmod(0o711)
    print(f"Logs and data are in {folder}, which stays after a failure", flush=True)
    findings = campaign(options, folder)
    for guarantee, found in findings.items():
        print(f"{guarantee:25}{f'BROKEN {len(found)} times' if found else 'holds'}", *found[:5], sep="\n    ")
    broken = [guarantee for guarantee, found in findings.items() if found]
    if options.expect not in broken if options.expect else broken:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
