//! The demo: a small shop whose services really fail, and a tour of real commands on their dead letters.

mod logs;
mod shop;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use restante_engine::Stop;
use restante_rdkafka::{Cluster, Embedded, Settings, Topic};
use shop::Shop;

use crate::cli::Common;
use crate::config::Config;
use crate::context::stop_on_signal;
use crate::output;

const MEND: &str = ".status |= ascii_upcase";

pub(crate) fn run(common: &Common, once: bool, listen: Option<SocketAddr>) -> Result<()> {
    let stop = stop_on_signal()?;
    let embedded = common.brokers.is_none().then(|| Embedded::start(Shop::new("").topics())).transpose()?;
    let (settings, shop) = match &embedded {
        Some(embedded) => {
            say(
                "This demo runs on SQLite and librdkafka's in-process cluster, not on Apache Kafka; --brokers uses a real one.",
            )?;
            (embedded.settings().clone(), Shop::new(""))
        }
        None => {
            let settings =
                Config::load(common)?.clusters.kafka.into_values().next().context("no brokers are given")?;
            let shop = Shop::new(&format!("restante-demo-{:04x}.", fastrand::u16(..)));
            say(&format!(
                "This demo makes topics named {}* on {}, and deletes them at its end.",
                shop.prefix, settings.brokers
            ))?;
            (settings, shop)
        }
    };
    let cluster = Cluster::connect(&settings)?;
    let folder = tempfile::Builder::new().prefix("restante-demo").tempdir()?;
    let config = folder.path().join("restante.toml");
    std::fs::write(&config, configuration(&settings, &shop, folder.path())?.to_string())?;

    let made = if embedded.is_none() { shop.topics() } else { Vec::new() };
    let toured = made.iter().try_for_each(|topic| make(&cluster, topic, &stop)).and_then(|()| {
        let trading = shop.open(&settings)?;
        Tour { config: &config, stop: &stop }.give(&shop, &cluster)?;
        if !once {
            trading.go_on();
            shop.wait_for_backlog(2, &cluster, &stop)?;
            Tour { config: &config, stop: &stop }.serve(listen)?;
        }
        Ok(())
    });
    made.iter().try_for_each(|topic| cluster.delete_topic(&topic.name))?;
    if stop.is_set() { Ok(()) } else { toured }
}

/// Waits for its leaders, or a producer's second batch could overtake a refused first one.
fn make(cluster: &Cluster, topic: &Topic, stop: &Stop) -> Result<()> {
    cluster.create_topic(topic, &[])?;
    let began = Instant::now();
    while let Err(error) = cluster.ends(topic.each_partition()) {
        if began.elapsed() > Duration::from_secs(60) || stop.wait(Duration::from_millis(100)) {
            return Err(error.into());
        }
    }
    Ok(())
}

fn say(text: &str) -> Result<()> {
    Ok(output::line(text)?)
}

fn configuration(settings: &Settings, shop: &Shop, folder: &Path) -> Result<toml::Table> {
    let (ledger, brokers) = (folder.join("restante.db").display().to_string(), settings.brokers.clone());
    let (properties, topics) =
        (settings.properties.clone(), format!("^{}.*DLT$", regex::escape(&shop.prefix)));
    let logs = logs::pipeline(folder)?;
    Ok(toml::toml! {
        ledger = ledger
        cluster.demo = { brokers = brokers, properties = properties }
        collect.topics = topics
        pipeline.web = logs
        label = [
            { from = "value.topic", pattern = "iot/{device_id}/telemetry" },
            { name = "model", from = "value.payload.model" },
            { name = "firmware", from = "value.payload.firmware" },
        ]
        alert = [{ name = "devices", query = "stage:range", backlog_above = 10, severity = "critical" }]
    })
}

struct Tour<'a> {
    config: &'a Path,
    stop: &'a Stop,
}

impl Tour<'_> {
    fn give(&self, shop: &Shop, cluster: &Cluster) -> Result<()> {
        say("\nA billing service and a telemetry service are running, and some of their records fail.")?;
        shop.wait_for_backlog(1, cluster, self.stop)?;
        self.step("Collect the dead letters.", &["collect", "--until-end"], 0)?;
        self.step("Why did they fail?", &["causes"], 0)?;
        self.step(
            "Which devices failed most?",
            &["count", "since:24h", "stage:range", "--by", "device_id", "--limit", "3"],
            0,
        )?;
        self.step("Is it one firmware?", &["count", "model:th-200", "--by", "firmware"], 0)?;
        // The in-process cluster cannot list its groups, which makes that a risk.
        let replay = ["replay", "stage:status", "--accept", "other-groups", "--yes"];
        self.step("Orders with a lower-case status are refused. One of them has been paid since, and a replay would undo that.", &replay, 1)?;
        let replay = [&replay[..], &["--skip", "stale"]].concat();
        self.step("The others can go. But their cause is not fixed, so the canary stops them.", &replay, 1)?;
        self.step(
            "Who needs to know? With a channel configured, these go out as one message.",
            &["alerts", "check", "--log-level", "warn"],
            0,
        )?;
        self.step("With a fix they recover.", &[&replay[..], &["--fix", MEND, "--wait"]].concat(), 0)?;
        self.step("A pipeline ships the shop's web log, and no bad line stops it.", &["run"], 0)?;
        self.step(
            "One server writes its status as text. With a fix, its lines go through the pipeline again.",
            &["replay", "consumer:web", "stage:validate", "--fix", ".status |= tonumber", "--yes"],
            0,
        )?;
        self.step("What is left?", &["causes"], 0)
    }

    fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        // The user's own ledger and brokers are none of the demo's business.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RESTANTE_"))
        {
            command.env_remove(name);
        }
        command.arg0("restante").args(arguments).env("RESTANTE_CONFIG", self.config);
        Ok(command)
    }

    fn step(&self, caption: &str, arguments: &[&str], expected: i32) -> Result<()> {
        ensure!(!self.stop.is_set(), "the demo was stopped");
        say(&format!("\n# {caption}\n$ restante {}", shlex::try_join(arguments.iter().copied())?))?;
        let status = self.command(arguments)?.status()?;
        ensure!(status.code() == Some(expected), "that step ended with {status}");
        Ok(())
    }

    fn serve(&self, listen: Option<SocketAddr>) -> Result<()> {
        let free = match listen {
            Some(address) => {
                TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?
            }
            // A real Restante may have the usual port.
            None => TcpListener::bind("127.0.0.1:7878").or_else(|_| TcpListener::bind("127.0.0.1:0"))?,
        };
        let address = free.local_addr()?;
        self.command(&["collect", "--until-end"])?.output()?;
        // Only now, or another program could take the port meanwhile.
        drop(free);
        let mut server =
            self.command(&["serve", "--listen", &address.to_string(), "--log-level", "warn"])?.spawn()?;
        let mut invitation = Some(format!(
            "\nThe shop keeps failing until Ctrl-C, and lower-case orders are back. The console is at\n  http://{address}/\n\
             Open the top cause, and replay it with the fix `{MEND}`.\n\
             Any command works in another terminal, after:\n  export RESTANTE_SERVER=http://{address}"
        ));
        while server.try_wait()?.is_none() && !self.stop.wait(Duration::from_millis(200)) {
            // It must not end here, which would leave the server running.
            invitation.take_if(|_| TcpStream::connect(address).is_ok()).map(|text| say(&text));
        }
        server.kill()?;
        server.wait()?;
        ensure!(self.stop.is_set(), "`restante serve` ended");
        Ok(())
    }
}
