//! A MongoDB server for one test.

use std::process::Command;

use mongodb::bson::{Document, doc};
use mongodb::{Client, Database};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::Process;
use crate::broker::free_addresses;
use crate::rabbit::port;
use crate::services::variable;

/// It has the database `shop`, and the users `writer` and `reader`, who can only read. Their password is `p@ss-secret`.
#[derive(Debug)]
pub struct Mongo {
    // Declared before the folder, so that it is killed before its data goes.
    server: Option<Process>,
    folder: TempDir,
    address: String,
    more: Vec<String>,
    shop: Option<Database>,
    runtime: Runtime,
}

impl Mongo {
    /// Starts an empty server with more options, and waits until it serves.
    pub fn launch(more: &str) -> Self {
        let folder = TempDir::with_prefix("restante-mongo-").expect("create the server's folder");
        let ([address, _], more) = (free_addresses(), more.split_whitespace().map(String::from).collect());
        let runtime = Runtime::new().expect("start a runtime");
        let mut this = Self { server: None, folder, address, more, shop: None, runtime };
        this.start();
        // The first user can be made from loopback with no login.
        let user = |name: &str, role: &str| doc! {"createUser": name, "pwd": "p@ss-secret", "roles": [role]};
        let first = this.client("").database("admin");
        this.wait(first.run_command(user("root", "root"))).expect("make the first user");
        this.shop = Some(this.client("root:p%40ss-secret@").database("shop"));
        [user("writer", "readWrite"), user("reader", "read")].into_iter().for_each(|user| _ = this.run(user));
        this
    }

    fn client(&self, login: &str) -> Client {
        let url = format!("mongodb://{login}{}/?heartbeatFrequencyMS=500", self.address);
        self.wait(Client::with_uri_str(url)).expect("a valid URL")
    }

    /// Starts it again after [`kill`](Self::kill), with its data.
    pub fn start(&mut self) {
        let options = "--bind_ip 127.0.0.1 --nounixsocket --auth --dbpath . --wiredTigerCacheSizeGB 0.5 \
                       --setParameter diagnosticDataCollectionEnabled=false --setParameter scramSHA256IterationCount=5000 --port";
        let mut command = Command::new(variable("TEST_MONGOD"));
        command.current_dir(&self.folder).args(options.split(' ')).arg(port(&self.address));
        let server = Process::spawn(command.args(&self.more));
        server.wait_for_output("Waiting for connections");
        self.server = Some(server);
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.server.take().expect("the server is running").kill();
    }

    /// Of `shop`, for this user.
    pub fn url(&self, user: &str) -> String {
        format!("mongodb://{user}:p%40ss-secret@{}/shop", self.address)
    }

    /// As root. Its requests go to [`wait`](Self::wait).
    pub fn shop(&self) -> &Database {
        self.shop.as_ref().expect("it has been launched")
    }

    /// Runs a request of the driver.
    pub fn wait<T>(&self, request: impl IntoFuture<Output = T>) -> T {
        self.runtime.block_on(async { request.await })
    }

    /// Runs a command in `shop`.
    #[track_caller]
    pub fn run(&self, command: Document) -> Document {
        let answer = self.wait(self.shop().run_command(command)).expect("run the command");
        assert!(!answer.contains_key("writeErrors"), "{answer}");
        answer
    }
}
