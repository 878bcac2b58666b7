//! A RabbitMQ node for one test.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::broker::free_addresses;
use crate::services::variable;
use crate::{Process, java};

/// One node with the management API, whose user is `guest`.
#[derive(Debug)]
pub struct Rabbit {
    // Declared before the folder, so that they are killed before their data goes.
    node: Option<Process>,
    _epmd: Process,
    folder: TempDir,
    /// For AMQP, the management API, Erlang's distribution and its port mapper.
    addresses: [String; 4],
}

pub(crate) fn port(address: &str) -> &str {
    address.rsplit(':').next().unwrap_or(address)
}

pub(crate) fn installed(path: &str) -> PathBuf {
    PathBuf::from(variable("TEST_QUEUE_SERVERS")).join(path)
}

impl Rabbit {
    /// Starts an empty node, and waits until it serves. `more` has lines for `rabbitmq.conf`.
    pub fn launch(more: &str) -> Self {
        let folder = TempDir::with_prefix("restante-rabbit-").expect("create the node's folder");
        let ([amqp, api], [distribution, mapper]) = (free_addresses(), free_addresses());
        let configuration = format!(
            "listeners.tcp.1 = {amqp}\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {}\n\
             distribution.listener.interface = 127.0.0.1\ncollect_statistics_interval = 1000\n{more}\n",
            port(&api)
        );
        fs::write(folder.path().join("rabbitmq.conf"), configuration).expect("write the configuration");
        fs::write(folder.path().join("plugins"), "[rabbitmq_management].").expect("write the plugins");
        // Erlang would start one that outlives the node.
        let epmd = Process::spawn(Command::new(installed("bin/epmd")).args([
            "-address",
            "127.0.0.1",
            "-port",
            port(&mapper),
        ]));
        epmd.wait_for("the port mapper", || TcpStream::connect(&mapper).ok());
        let mut this = Self { node: None, _epmd: epmd, folder, addresses: [amqp, api, distribution, mapper] };
        this.start();
        this
    }

    /// Starts it again after [`kill`](Self::kill), with its data.
    pub fn start(&mut self) {
        let ([amqp, _, distribution, mapper], file) = (&self.addresses, |name| self.folder.path().join(name));
        let mut command = Command::new(installed("lib/rabbitmq/sbin/rabbitmq-server"));
        command
            .current_dir(&self.folder)
            .env_clear()
            .env("HOME", self.folder.path())
            .env("PATH", format!("{}:/usr/bin:/bin", installed("bin").display()));
        command.envs([
            ("LANG", "C.UTF-8"),
            ("ERL_EPMD_PORT", port(mapper)),
            // The start script then becomes the node, so that its id is the one to kill.
            ("RUNNING_UNDER_SYSTEMD", "true"),
            ("RABBITMQ_NODENAME", "rabbit@localhost"),
            ("RABBITMQ_DIST_PORT", port(distribution)),
            (
                "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
                "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -rabbit channel_tick_interval 200",
            ),
        ]);
        let files = [
            ("CONFIG_FILE", "rabbitmq.conf"),
            ("ADVANCED_CONFIG_FILE", "none.config"),
            ("ENABLED_PLUGINS_FILE", "plugins"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "log"),
        ];
        let node =
            Process::spawn(command.envs(files.map(|(name, path)| (format!("RABBITMQ_{name}"), file(path)))));
        node.wait_for("RabbitMQ", || {
            TcpStream::connect(amqp).ok().and(self.try_ask("GET", "vhosts", &Value::Null)?.ok())
        });
        self.node = Some(node);
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.node.take().expect("the node is running").kill();
    }

    /// What it has logged so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log/rabbit@localhost.log")).unwrap_or_default()
    }

    /// For a client other than Restante.
    pub fn plain_url(&self) -> String {
        format!("amqp://guest:guest@{}/%2F", self.addresses[0])
    }

    /// With the management API's address.
    pub fn url(&self) -> String {
        format!("{}?management=http://{}", self.plain_url(), self.addresses[1])
    }

    fn try_ask(&self, method: &str, path: &str, body: &Value) -> Option<Result<Value, String>> {
        let (mut stream, mut answer) = (TcpStream::connect(&self.addresses[1]).ok()?, String::new());
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let head = "Host: rabbit\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\nContent-Type: application/json";
        let request = format!(
            "{method} /api/{path} HTTP/1.0\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut answer)).ok()?;
        let (head, body) = answer.split_once("\r\n\r\n")?;
        Some(if head.get(9..10) == Some("2") {
            Ok(serde_json::from_str(body).unwrap_or_default())
        } else {
            Err(answer)
        })
    }

    /// Asks the management API, which must agree.
    #[track_caller]
    pub fn ask(&self, method: &str, path: &str, body: &Value) -> Value {
        self.try_ask(method, path, body)
            .expect("the management API answers")
            .expect("the management API agrees")
    }

    /// Declares a durable queue.
    #[track_caller]
    pub fn queue(&self, name: &str, arguments: &Value) {
        self.ask("PUT", &format!("queues/%2F/{name}"), &json!({"durable": true, "arguments": arguments}));
    }

    /// Publishes a persistent message, which must reach a queue.
    #[track_caller]
    pub fn publish(&self, exchange: &str, key: &str, body: &str, headers: &Value) {
        let message = json!({"routing_key": key, "payload": body, "payload_encoding": "string", "properties": {"delivery_mode": 2, "headers": headers}});
        assert_eq!(self.ask("POST", &format!("exchanges/%2F/{exchange}/publish"), &message)["routed"], true);
    }

    /// The messages that wait in a queue. With `reject`, they are dead-lettered, and otherwise put back.
    #[track_caller]
    pub fn get(&self, queue: &str, reject: bool) -> Vec<Value> {
        let mode = if reject { "reject_requeue_false" } else { "ack_requeue_true" };
        let got = self.ask(
            "POST",
            &format!("queues/%2F/{queue}/get"),
            &json!({"count": 10_000, "ackmode": mode, "encoding": "auto"}),
        );
        got.as_array().cloned().unwrap_or_default()
    }

    /// Starts the services of `AmqpShop`, and waits until they listen.
    pub fn spring_shop(&self) -> Process {
        let shop = Process::spawn(java::interop().args(["com.shop.amqp.AmqpShop", &self.plain_url()]));
        shop.wait_for("the listeners", || shop.stdout().contains("ready").then_some(()));
        shop
    }
}
