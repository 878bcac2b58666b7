//! A MariaDB server for one test.

use std::path::PathBuf;
use std::process::Command;

use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder};
use tempfile::TempDir;

use crate::Process;
use crate::broker::free_addresses;
use crate::rabbit::port;
use crate::services::variable;

/// It has the database `shop`, and the users `writer` and `reader`, who can only read. Their password is `p@ss-secret`.
#[derive(Debug)]
pub struct MariaDb {
    // Declared before the folder, so that it is killed before its data goes.
    server: Option<Process>,
    folder: TempDir,
    address: String,
    more: Vec<String>,
}

fn installed(path: &str) -> PathBuf {
    PathBuf::from(variable("TEST_MARIADB")).join(path)
}

impl MariaDb {
    /// Starts an empty server with more options, and waits until it serves.
    pub fn launch(more: &str) -> Self {
        let folder = TempDir::with_prefix("restante-mariadb-").expect("create the server's folder");
        let copied = Command::new("cp").arg("-r").arg(installed("data")).arg(folder.path()).status();
        assert!(copied.is_ok_and(|status| status.success()), "copy the empty data");
        let ([address, _], more) = (free_addresses(), more.split_whitespace().map(String::from).collect());
        let mut this = Self { server: None, folder, address, more };
        this.start();
        this.run(
            "DROP USER IF EXISTS ''@localhost; CREATE DATABASE shop;
             CREATE USER writer IDENTIFIED BY 'p@ss-secret', reader IDENTIFIED BY 'p@ss-secret';
             GRANT ALL ON shop.* TO writer; GRANT SELECT ON shop.* TO reader",
        );
        this
    }

    /// Starts it again after [`kill`](Self::kill), with its data.
    pub fn start(&mut self) {
        let folder = self.folder.path().display();
        let options = format!(
            "--no-defaults --datadir={folder}/data --socket={folder}/socket --tmpdir={folder} --bind-address=127.0.0.1 \
             --port={} --innodb-log-file-size=8M --basedir={}",
            port(&self.address),
            installed("usr").display()
        );
        let mut command = Command::new(installed("usr/sbin/mariadbd"));
        command.args(options.split(' ')).args(rustix::process::geteuid().is_root().then_some("--user=root"));
        let server = Process::spawn(command.args(&self.more));
        server.wait_for("the server", || Conn::new(self.root()).ok());
        self.server = Some(server);
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.server.take().expect("the server is running").kill();
    }

    /// Of `shop`, for this user.
    pub fn url(&self, user: &str) -> String {
        format!("mysql://{user}:p%40ss-secret@{}/shop", self.address)
    }

    fn root(&self) -> OptsBuilder {
        OptsBuilder::new().socket(self.folder.path().join("socket").to_str()).user(Some("root"))
    }

    /// As root, in `shop`.
    pub fn connect(&self) -> Conn {
        Conn::new(self.root().db_name(Some("shop")).init(vec!["SET NAMES utf8mb4"]))
            .expect("connect to MariaDB")
    }

    #[track_caller]
    fn run(&self, script: &str) {
        let mut root = Conn::new(self.root()).expect("connect to MariaDB");
        script.split(';').for_each(|statement| root.query_drop(statement).expect("set the server up"));
    }
}
