//! The shared services that `scripts/services up` starts.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::sync::OnceLock;

/// The user that the SASL listeners know, under PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
pub const SASL_USER: &str = "restante";
/// The password of [`SASL_USER`].
pub const SASL_PASSWORD: &str = "restante-secret";

const ADVICE: &str = "Use scripts/test, or run: scripts/services up && eval \"$(scripts/services env)\"";

/// Where the shared services listen. The Kafka addresses are listeners of one broker.
#[derive(Debug)]
pub struct Services {
    /// `host:port` for PLAINTEXT.
    pub kafka: String,
    /// `host:port` for SSL.
    pub kafka_ssl: String,
    /// `host:port` for SASL_PLAINTEXT.
    pub kafka_sasl: String,
    /// `host:port` for SASL_SSL.
    pub kafka_sasl_ssl: String,
    /// The PEM certificate of the authority that signed the broker's.
    pub kafka_ca: PathBuf,
    /// The URL of the maintenance database. A test takes a [`Database`](crate::Database) of its own.
    pub postgres: String,
}

/// The shared services. Panics, saying how to start them, if they are not up.
pub fn services() -> &'static Services {
    static SERVICES: OnceLock<Services> = OnceLock::new();
    SERVICES.get_or_init(|| {
        let services = Services {
            kafka: variable("TEST_KAFKA"),
            kafka_ssl: variable("TEST_KAFKA_SSL"),
            kafka_sasl: variable("TEST_KAFKA_SASL"),
            kafka_sasl_ssl: variable("TEST_KAFKA_SASL_SSL"),
            kafka_ca: variable("TEST_KAFKA_CA").into(),
            postgres: variable("TEST_POSTGRES"),
        };
        // The variables outlive the services in a shell, and a Kafka client would retry in silence.
        if let Err(error) = TcpStream::connect(&services.kafka) {
            panic!("the test broker at {} is not up ({error}). {ADVICE}", services.kafka);
        }
        services
    })
}

impl Services {
    /// The address of the PostgreSQL server, to put a [`Proxy`](crate::Proxy) in front of.
    pub fn postgres_address(&self) -> SocketAddr {
        let address = self.postgres.rsplit(['@', '/']).nth(1).and_then(|address| address.parse().ok());
        address.expect("TEST_POSTGRES looks like postgres://USER:PASSWORD@IP:PORT/DATABASE")
    }
}

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("this test needs services, but {name} is not set. {ADVICE}"))
}
