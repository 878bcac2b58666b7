"""RabbitMQ and Valkey, which Restante reaches through proxies."""

import os
import socket
import subprocess
from pathlib import Path

from proxy import Proxy
from waiting import DEADLINE, holds_within

INSTALLED = Path(os.environ["TEST_QUEUE_SERVERS"])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    def __init__(self, folder: Path, command: list[str], environment: dict[str, str], ports: list[int]) -> None:
        self._folder, self._command, self._environment, self._ports = folder, command, environment, ports
        self.start()

    def start(self) -> None:
        with (self._folder / "output").open("a") as log:
            folder, environment, nothing = self._folder, self._environment, subprocess.DEVNULL
            self._process = subprocess.Popen(
                self._command, cwd=folder, env=environment, stdin=nothing, stdout=log, stderr=log,
            )

    def wait_until_up(self) -> None:
        if not holds_within(DEADLINE, lambda: all(map(listens, self._ports))):
            raise TimeoutError(f"a server did not start; see {self._folder}")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


class Rabbit:
    def __init__(self, folder: Path, ports: list[int]) -> None:
        self.port, proxied, management, distribution, mapper = ports
        folder.mkdir()
        (folder / "plugins").write_text("[rabbitmq_management].")
        (folder / "rabbitmq.conf").write_text(f"""listeners.tcp.1 = 127.0.0.1:{self.port}
management.tcp.ip = 127.0.0.1
management.tcp.port = {management}
distribution.listener.interface = 127.0.0.1
""")
        files = {
            "CONFIG_FILE": "rabbitmq.conf", "ADVANCED_CONFIG_FILE": "none.config", "ENABLED_PLUGINS_FILE": "plugins",
            "MNESIA_BASE": "data", "LOG_BASE": "log",
        }
        environment = {f"RABBITMQ_{name}": str(folder / file) for name, file in files.items()} | {
            "HOME": str(folder), "PATH": f"{INSTALLED}/bin:/usr/bin:/bin", "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(mapper),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(distribution),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false",
            # The start script then becomes the node, so that its id is the one to kill.
            "RUNNING_UNDER_SYSTEMD": "true",
        }
        # Erlang would start one that outlives the node.
        epmd = [f"{INSTALLED}/bin/epmd", "-address", "127.0.0.1", "-port", str(mapper)]
        self.mapper = Server(folder, epmd, {}, [mapper])
        self.mapper.wait_until_up()
        command = [f"{INSTALLED}/lib/rabbitmq/sbin/rabbitmq-server"]
        self.server = Server(folder, command, environment, [self.port, management])
        self.proxy = Proxy(proxied, self.port)
        self.proxied_url = f"amqp://guest:guest@127.0.0.1:{proxied}/%2F?management=http://127.0.0.1:{management}"


class Valkey:
    def __init__(self, folder: Path, ports: list[int]) -> None:
        self.port, proxied = ports
        folder.mkdir()
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--appendonly", "yes", "--appendfsync", "always"]
        self.server = Server(folder, [f"{INSTALLED}/bin/valkey-server", *options], {}, [self.port])
        self.proxy = Proxy(proxied, self.port)
        self.proxied_url = f"redis://127.0.0.1:{proxied}"
