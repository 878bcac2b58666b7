//! A Valkey server for one test.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::Process;
use crate::broker::free_addresses;
use crate::rabbit::{installed, port};

/// It keeps every write through a kill.
#[derive(Debug)]
pub struct Valkey {
    // Declared before the folder, so that it is killed before its data goes.
    server: Option<Process>,
    folder: TempDir,
    address: String,
    more: Vec<String>,
}

impl Valkey {
    /// Starts an empty server with more options, and waits until it serves.
    pub fn launch(more: &str) -> Self {
        let (folder, [address, _]) =
            (TempDir::with_prefix("restante-valkey-").expect("create the server's folder"), free_addresses());
        let mut this =
            Self { server: None, folder, address, more: more.split_whitespace().map(String::from).collect() };
        this.start();
        this
    }

    /// Starts it again after [`kill`](Self::kill), with its data.
    pub fn start(&mut self) {
        let options = [
            "--bind",
            "127.0.0.1",
            "--port",
            port(&self.address),
            "--appendonly",
            "yes",
            "--appendfsync",
            "always",
        ];
        let server = Process::spawn(
            Command::new(installed("bin/valkey-server"))
                .current_dir(&self.folder)
                .args(options)
                .args(&self.more),
        );
        server.wait_for_output("Ready to accept connections");
        self.server = Some(server);
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.server.take().expect("the server is running").kill();
    }

    /// Of its first database.
    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// Runs a command, whose words are parted by spaces, with the server's own client.
    #[track_caller]
    pub fn ask(&self, command: &str) -> Value {
        self.ask_with(&Vec::from_iter(command.split(' ')))
    }

    /// The same with its words.
    #[track_caller]
    pub fn ask_with(&self, words: &[&str]) -> Value {
        let output = Command::new(installed("bin/valkey-cli"))
            .args(["-u", &self.url(), "-2", "--json"])
            .args(words)
            .output();
        let output = output.expect("run the client");
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{words:?}: {output:?}"))
    }
}
