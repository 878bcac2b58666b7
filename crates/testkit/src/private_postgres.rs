//! A PostgreSQL server for one test.

use std::path::PathBuf;
use std::process::Command;

use postgres::{Client, NoTls};
use tempfile::TempDir;

use crate::broker::free_addresses;

/// The scripts know where PostgreSQL is, and which user may run it.
const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/lib");

/// A server that a test may crash. Other tests take a [`Database`](crate::Database) on the shared one.
#[derive(Debug)]
pub struct PrivatePostgres {
    folder: TempDir,
    url: String,
}

impl PrivatePostgres {
    /// Starts an empty server, and waits until it serves.
    pub fn launch() -> Self {
        let folder = TempDir::with_prefix("restante-postgres-").expect("create the server's folder");
        let [address, _] = free_addresses();
        let port = address.rsplit(':').next().unwrap_or_default();
        let mut server = Self { folder, url: String::new() };
        let printed = server.run(&format!(r#"chmod 755 "$1"; start_postgres "$1/server" {port}"#));
        server.url = printed.trim().split_once('=').expect("the script prints NAME=URL").1.into();
        server
    }

    /// The URL of its one database, with the password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A direct connection, which a crash ends.
    pub fn connect(&self) -> Client {
        Client::connect(&self.url, NoTls).expect("connect to the private server")
    }

    /// Ends it at once, with its transactions open, so that the next start has to recover.
    pub fn crash(&self) {
        self.run(r#"stop_postgres "$1/server""#);
    }

    /// Starts it again after a [`crash`](Self::crash), and waits until it serves.
    pub fn start(&self) {
        self.run(
            r#"as_database_owner "$(postgres_bin)/pg_ctl" start -D "$1/server/data" -l "$1/server/log" -ws"#,
        );
    }

    /// Restarts it so that it takes only connections with TLS. Returns the path of its authority's certificate.
    pub fn demand_tls(&self) -> PathBuf {
        self.crash();
        self.run(
            r#"source "$0/kafka.sh"; cd "$1/server/data"; make_certificates "$1"
            cp "$1/broker.key" server.key; cp "$1/broker.crt" server.crt; chown --reference=. server.*; chmod 600 server.key
            echo 'ssl = on' >>postgresql.conf; echo 'hostssl all all 127.0.0.1/32 scram-sha-256' >pg_hba.conf"#,
        );
        self.start();
        self.folder.path().join("ca.pem")
    }

    /// After [`demand_tls`](Self::demand_tls), restarts it so that it also wants a client's certificate. Returns the paths of
    /// one and of its key, which is in PKCS #1.
    pub fn demand_certificate(&self) -> [PathBuf; 2] {
        self.crash();
        self.run(
            r#"cd "$1"; openssl genrsa -traditional -out client.key
            openssl req -x509 -key client.key -subj /CN=client -CA ca.pem -CAkey ca.key -out client.crt
            install -m 644 ca.pem server/data; cd server/data; echo "ssl_ca_file = 'ca.pem'" >>postgresql.conf
            echo 'hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca' >pg_hba.conf"#,
        );
        self.start();
        ["client.crt", "client.key"].map(|name| self.folder.path().join(name))
    }

    fn run(&self, script: &str) -> String {
        let libraries = r#"set -e; for name in common packages postgres; do source "$0/$name.sh"; done"#;
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!("{libraries}; {script}"), SCRIPTS]).arg(self.folder.path());
        let output = bash.output().expect("start bash");
        let has_failed = !output.status.success() && !std::thread::panicking();
        assert!(!has_failed, "{script} failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

impl Drop for PrivatePostgres {
    fn drop(&mut self) {
        self.crash();
    }
}
