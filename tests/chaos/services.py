"""Three Kafka brokers, PostgreSQL, the queues and a small disk. Restante reaches the servers only through proxies."""

import contextlib
import errno
import subprocess
from collections.abc import Iterator
from pathlib import Path

from proxy import Proxy
from queue_servers import Rabbit, Valkey
from waiting import DEADLINE, holds_within

LIBRARY = Path(__file__).resolve().parents[2] / "scripts/lib"
JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]


def shell(script: str, *arguments: object) -> str:
    sources = 'set -e; for name in common packages postgres; do source "$0/$name.sh"; done'
    command = ["bash", "-c", f"{sources}; {script}", str(LIBRARY), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Broker:
    def __init__(self, folder: Path, node: int, ports: list[int], voters: str) -> None:
        direct, behind, proxied, controller = ports
        self.address = f"127.0.0.1:{direct}"
        self.proxy = Proxy(proxied, behind)
        self._properties, self._log = folder / f"broker-{node}.properties", folder / f"broker-{node}.log"
        self._properties.write_text(f"""{(LIBRARY / "broker.properties").read_text()}
node.id={node}
log.dirs={folder}/broker-{node}
controller.quorum.voters={voters}
listeners=DIRECT://{self.address},PROXIED://127.0.0.1:{behind},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=DIRECT://{self.address},PROXIED://127.0.0.1:{proxied}
listener.security.protocol.map=DIRECT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=DIRECT
offsets.topic.replication.factor=3
transaction.state.log.replication.factor=3
transaction.state.log.min.isr=2
min.insync.replicas=2
""")
        formatting = ["kafka.tools.StorageTool", "format", "-t", "restante-chaos-cluster", "-c", str(self._properties)]
        subprocess.run(JAVA + formatting, check=True, capture_output=True)
        self.start()

    def start(self) -> None:
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*JAVA, "kafka.Kafka", self._properties], stdout=log, stderr=log)

    def wait_until_up(self) -> None:
        if not holds_within(DEADLINE, lambda: "Kafka Server started" in self._log.read_text()):
            raise TimeoutError(f"a broker did not start; see {self._log}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self, folder: Path, port: int, proxied: int) -> None:
        self._folder = folder / "postgres"
        self.url = shell('start_postgres "$1" "$2"', self._folder, port).strip().split("=", 1)[1]
        self.proxy = Proxy(proxied, port)
        self.proxied_url = self.url.replace(f":{port}/", f":{proxied}/")

    def crash(self) -> None:
        shell('stop_postgres "$1"', self._folder)

    def start(self) -> None:
        shell('as_database_owner "$(postgres_bin)/pg_ctl" start -D "$1/data" -l "$1/log" -ws', self._folder)


class SmallDisk:
    """A tmpfs that is mounted in a child's namespace, so it needs no root and goes away with that child."""

    def __init__(self, folder: Path) -> None:
        point = folder / "disk"
        point.mkdir()
        script = 'mount -t tmpfs -o size=256m disk "$0" && echo && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(point)]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self._holder.stdout is None or not self._holder.stdout.readline():
            raise OSError("cannot mount a small disk; are user namespaces allowed?")
        self.path = Path(f"/proc/{self._holder.pid}/root{point}")

    @contextlib.contextmanager
    def full(self) -> Iterator[None]:
        ballast = self.path / "ballast"
        try:
            with ballast.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        try:
            yield
        finally:
            ballast.unlink()

    def remove(self) -> None:
        self._holder.communicate()


class Services:
    def __init__(self, folder: Path, ending: contextlib.ExitStack) -> None:
        ports = [int(port) for port in shell("free_ports 21").split()]
        voters = ",".join(f"{node}@127.0.0.1:{ports[4 * node + 3]}" for node in range(3))
        self.brokers: list[Broker] = []
        for node in range(3):
            self.brokers.append(Broker(folder, node, ports[4 * node:4 * node + 4], voters))
            ending.callback(self.brokers[-1].kill)
        self.postgres = Postgres(folder, ports[12], ports[13])
        ending.callback(self.postgres.crash)
        self.disk = SmallDisk(folder)
        ending.callback(self.disk.remove)
        self.rabbit, self.valkey = Rabbit(folder / "rabbitmq", ports[14:19]), Valkey(folder / "valkey", ports[19:])
        for server in self.rabbit.mapper, self.rabbit.server, self.valkey.server:
            ending.callback(server.kill)
        for server in self.rabbit.server, self.valkey.server:
            server.wait_until_up()
        for broker in self.brokers:
            broker.wait_until_up()
        self.kafka = ",".join(broker.address for broker in self.brokers)
        self.proxied_kafka = ",".join(f"127.0.0.1:{broker.proxy.port}" for broker in self.brokers)
