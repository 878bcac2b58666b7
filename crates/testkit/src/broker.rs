//! A Kafka broker for one test.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use tempfile::TempDir;

use crate::{Process, java, wait_until};

const COMMON: &str = include_str!("../../../scripts/lib/broker.properties");

/// A PLAINTEXT broker that a test may stop, restart, or close a topic on. It takes several seconds
/// to start, so other tests use the [shared one](crate::services()).
#[derive(Debug)]
pub struct PrivateBroker {
    // Declared before the folder, so that it is killed before its data goes.
    process: Option<Process>,
    folder: TempDir,
    address: String,
    options: Vec<String>,
}

impl PrivateBroker {
    /// Starts an empty broker, with a cluster id of its own, and waits until it serves.
    pub fn launch() -> Self {
        Self::launch_with("", "", Vec::new())
    }

    /// With more listeners, each after a comma; more properties; and options for its JVM.
    pub(crate) fn launch_with(listeners: &str, more: &str, options: Vec<String>) -> Self {
        let folder = TempDir::with_prefix("restante-broker-").expect("create the broker's folder");
        let [address, controller] = free_addresses();
        let data = folder.path().join("data");
        let properties = format!(
            "{COMMON}\n\
             log.dirs={}\n\
             controller.quorum.voters=1@{controller}\n\
             listeners=PLAINTEXT://{address},CONTROLLER://{controller}{listeners}\n\
             authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\n\
             allow.everyone.if.no.acl.found=true\n{more}",
            data.display()
        );
        let mut broker = Self { process: None, folder, address, options };
        fs::write(broker.properties(), properties).expect("write the broker's configuration");
        let cluster_id: String = (0..21).map(|_| fastrand::alphanumeric()).chain(['A']).collect();
        let format = ["kafka.tools.StorageTool", "format", "--feature", "share.version=2", "-t", &cluster_id];
        java::run(java::kafka().args(format).arg("-c").arg(broker.properties()));
        broker.start();
        broker
    }

    /// Its `host:port`, which stays the same across restarts.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Starts it again after [`stop`](Self::stop), with its data, and waits until it serves.
    pub fn start(&mut self) {
        assert!(self.process.is_none(), "the broker is already running");
        let process =
            Process::spawn(java::kafka().args(&self.options).arg("kafka.Kafka").arg(self.properties()));
        process.wait_for_output("Kafka Server started");
        self.process = Some(process);
    }

    /// Shuts it down in order, and waits until it is gone.
    pub fn stop(&mut self) {
        self.process.take().expect("the broker is running").terminate();
    }

    /// [`stop`](Self::stop), then [`start`](Self::start).
    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    /// Refuses every write to `topic` from now on. Reading and describing it stay allowed.
    pub fn deny_write(&self, topic: &str) {
        self.change_access("deny-write", topic);
    }

    /// Undoes [`deny_write`](Self::deny_write).
    pub fn grant(&self, topic: &str) {
        self.change_access("grant", topic);
    }

    pub(crate) fn change_access(&self, action: &str, topic: &str) {
        java::run(java::interop().args(["com.shop.harness.Access", &self.address, action, topic]));
    }

    fn properties(&self) -> PathBuf {
        self.folder.path().join("server.properties")
    }
}

/// The ports lie between those of `scripts/services` and the ephemeral range, so no outgoing
/// connection takes one while the broker is stopped. They are reserved, so no other test does either.
pub fn free_addresses() -> [String; 2] {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(25_000..32_000).into());
    let next = || Some(NEXT.fetch_add(1, Ordering::Relaxed)).filter(|port| reserve(*port));
    [(); 2].map(|()| format!("127.0.0.1:{}", wait_until("a free port", next)))
}

/// Whether the port is free, and now this process's until it ends. Each test is a process, and its server may take many
/// seconds to bind the port, so a socket that is named after the port stands for it.
pub(crate) fn reserve(port: u16) -> bool {
    let name = SocketAddr::from_abstract_name(format!("restante-port-{port}")).expect("a short name");
    UnixDatagram::bind_addr(&name).map(std::mem::forget).is_ok()
        && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

/// Gives the producers with this `client.id` a quota on the shared broker, for good.
pub fn limit_writes(client: &str, bytes_a_second: u32) {
    let arguments = ["com.shop.harness.Quota", &crate::services().kafka, client, &bytes_a_second.to_string()];
    java::run(java::interop().args(arguments));
}
