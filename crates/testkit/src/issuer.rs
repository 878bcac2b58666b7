//! An OpenID provider for one test.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::Process;

/// npm's `oidc-provider`, with the clients and the people of `tests/browser/provider.js`.
#[derive(Debug)]
pub struct Issuer {
    process: Process,
    pub url: String,
}

impl Issuer {
    /// Of each client.
    pub const SECRET: &str = "issuer-secret-0123456789";

    /// It speaks TLS if it is given a certificate and its key.
    pub fn launch(tls: &[PathBuf]) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/browser/provider.js");
        let process = Process::spawn(Command::new("node").args([script, Self::SECRET]).args(tls));
        let url = process.wait_for("its URL", || {
            Some(process.stdout().split_once("issuer ")?.1.split_once('\n')?.0.into())
        });
        Self { process, url }
    }

    /// A token with these claims, signed by the key `own`, `foreign` or `none`.
    pub fn mint(&self, key: &str, claims: &Value) -> String {
        let before = self.process.stdout().len();
        self.process.send_line(&json!([key, claims]).to_string());
        self.process.wait_for("a token", || {
            Some(self.process.stdout()[before..].split_once("minted ")?.1.split_once('\n')?.0.into())
        })
    }

    /// How many tokens it has given for client credentials.
    pub fn granted(&self) -> usize {
        self.process.stdout().matches("granted\n").count()
    }
}
