//! A PostgreSQL database for one test.

use postgres::{Client, NoTls};

use crate::{Proxy, services, unique};

/// An empty database on the shared server, dropped with this value.
///
/// Its client blocks, so create and drop it outside any async runtime.
#[derive(Debug)]
pub struct Database {
    name: String,
    url: String,
}

impl Database {
    /// Creates a database with a name of its own.
    pub fn create() -> Self {
        Self::with("")
    }

    /// The same, with options of `CREATE DATABASE`.
    pub fn with(options: &str) -> Self {
        let name = unique("test").replace('-', "_");
        administer(&format!("CREATE DATABASE {name} {options}")).expect("create a test database");
        let (server, _) = services().postgres.rsplit_once('/').expect("TEST_POSTGRES names a database");
        Self { url: format!("{server}/{name}"), name }
    }

    /// Its `postgres://` URL, with the password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A proxy in front of the server, and the URL of this database through it.
    pub fn proxied(&self) -> (Proxy, String) {
        let server = services().postgres_address();
        let proxy = Proxy::to(server);
        let url = self.url.replace(&server.to_string(), &proxy.address().to_string());
        (proxy, url)
    }

    /// A direct connection, to look at the tables or tamper with them.
    pub fn connect(&self) -> Client {
        Client::connect(&self.url, NoTls).expect("connect to the test database")
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // FORCE, since a killed process may have left its connections behind.
        let dropped = administer(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
        if !std::thread::panicking() {
            dropped.expect("drop the test database");
        }
    }
}

fn administer(statement: &str) -> Result<(), postgres::Error> {
    Client::connect(&services().postgres, NoTls)?.batch_execute(statement)
}
