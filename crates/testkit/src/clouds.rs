//! Stand-ins for Azure's and Google's object stores, each for one test and with one empty bucket.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::rsa::Rsa;
use openssl::sign::Signer;
use serde_json::json;
use tempfile::TempDir;
use tiny_http::{Header, Method, Response, Server};

use crate::broker::free_addresses;
use crate::rabbit::port;
use crate::services::variable;
use crate::{Process, Proxy};

/// The status, the head and the body of the answer. `head` has the request's line and its headers.
fn ask(server: &str, head: &str, body: &[u8]) -> Option<(u16, String, Vec<u8>)> {
    let (mut stream, mut answer) = (TcpStream::connect(server).ok()?, Vec::new());
    write!(stream, "{head}\r\nhost: {server}\r\ncontent-length: {}\r\n\r\n", body.len()).ok()?;
    stream.write_all(body).and_then(|()| stream.read_to_end(&mut answer)).ok()?;
    let body = answer.split_off(answer.windows(4).position(|four| four == b"\r\n\r\n")? + 4);
    let head = String::from_utf8(answer).ok()?;
    Some((head.split(' ').nth(1)?.parse().ok()?, head, body))
}

/// Microsoft's emulator. It checks signatures.
#[derive(Debug)]
pub struct Azurite {
    _process: Process,
    /// Clients come through it.
    pub proxy: Proxy,
    container: String,
}

impl Azurite {
    /// The one account that it knows.
    pub const ACCOUNT: &str = "shop";
    /// That account's key.
    pub const KEY: &str = "cmVzdGFudGUtc2VjcmV0";

    /// Starts a server, and waits until it takes writes.
    pub fn launch(container: &str) -> Self {
        let ([address, _], account) = (free_addresses(), Self::ACCOUNT);
        let options = "--blobHost 127.0.0.1 --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent --blobPort";
        let mut command = Command::new(variable("TEST_AZURITE"));
        command.env("AZURITE_ACCOUNTS", format!("{account}:{}", Self::KEY));
        let process = Process::spawn(command.args(options.split(' ')).arg(port(&address)));
        let headers = "x-ms-date:Thu, 01 Jan 2026 00:00:00 GMT\nx-ms-version:2023-11-03";
        let signed =
            format!("PUT{}{headers}\n/{account}/{account}/{container}\nrestype:container", "\n".repeat(12));
        let key = PKey::hmac(&STANDARD.decode(Self::KEY).expect("base64")).expect("a key");
        let signature = Signer::new(MessageDigest::sha256(), &key)
            .and_then(|mut signer| signer.sign_oneshot_to_vec(signed.as_bytes()));
        let head = format!(
            "PUT /{account}/{container}?restype=container HTTP/1.0\r\n{}\r\nauthorization: SharedKey {account}:{}",
            headers.replace('\n', "\r\n"),
            STANDARD.encode(signature.expect("sign the request"))
        );
        let (status, answer, _) = process.wait_for("the server", || ask(&address, &head, b""));
        assert_eq!(status, 201, "{answer}");
        let proxy = Proxy::to(address.parse().expect("an address"));
        Self { _process: process, proxy, container: container.into() }
    }

    /// With the account, as the emulator wants it.
    pub fn endpoint(&self) -> String {
        format!("http://{}/{}", self.proxy.address(), Self::ACCOUNT)
    }

    /// The container's table for `restante.toml`.
    pub fn table(&self) -> String {
        let keys = format!("account = '{}'\naccess_key = '{}'", Self::ACCOUNT, Self::KEY);
        format!("[bucket.{}]\nendpoint = '{}'\n{keys}", self.container, self.endpoint())
    }
}

/// fake-gcs-server. It checks no credentials, and takes the uploads of Google's XML API only at signed URLs. So a relay
/// stands before it, which wants a bearer token, and makes each upload look signed.
pub struct FakeGcs {
    _process: Process,
    folder: TempDir,
    relay: Arc<Server>,
    /// Clients come through it.
    pub proxy: Proxy,
    bucket: String,
}

impl FakeGcs {
    /// Starts a server, and waits until it takes writes.
    pub fn launch(bucket: &str) -> Self {
        let ([address, _], folder) =
            (free_addresses(), TempDir::with_prefix("restante-gcs-").expect("create a folder"));
        let options = format!(
            "-scheme http -backend memory -host 127.0.0.1 -port {} -public-host {address}",
            port(&address)
        );
        let process = Process::spawn(Command::new(variable("TEST_FAKE_GCS")).args(options.split(' ')));
        let create =
            || ask(&address, "POST /storage/v1/b HTTP/1.0", json!({"name": bucket}).to_string().as_bytes());
        assert_eq!(process.wait_for("the server", create).0, 200);

        // The client signs its own tokens with it, and asks no server for one.
        let key = Rsa::generate(2048).and_then(PKey::from_rsa).and_then(|key| key.private_key_to_pem_pkcs8());
        let key = String::from_utf8(key.expect("make a key")).expect("PEM is text");
        let account =
            json!({"private_key": key, "private_key_id": "1", "client_email": "restante@example.test"});
        std::fs::write(folder.path().join("key.json"), account.to_string()).expect("write the key");

        let relay = Arc::new(Server::http("127.0.0.1:0").expect("listen on loopback"));
        let (listener, own): (_, Option<SocketAddr>) = (Arc::clone(&relay), relay.server_addr().to_ip());
        thread::spawn(move || listener.incoming_requests().for_each(|request| pass_on(request, &address)));
        Self {
            _process: process,
            folder,
            relay,
            proxy: Proxy::to(own.expect("an address")),
            bucket: bucket.into(),
        }
    }

    /// `http://host:port`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.proxy.address())
    }

    /// The path of a service account's key file.
    pub fn service_account(&self) -> String {
        self.folder.path().join("key.json").display().to_string()
    }

    /// The bucket's table for `restante.toml`.
    pub fn table(&self) -> String {
        format!(
            "[bucket.{}]\nendpoint = '{}'\nservice_account = '{}'",
            self.bucket,
            self.endpoint(),
            self.service_account()
        )
    }
}

fn pass_on(mut request: tiny_http::Request, server: &str) {
    let has_token = |header: &Header| {
        header.field.equiv("authorization") && header.value.as_str().starts_with("Bearer ey")
    };
    let (mut body, is_upload) = (Vec::new(), *request.method() == Method::Put);
    let head = format!(
        "{} {}{} HTTP/1.0",
        request.method(),
        request.url(),
        if is_upload { "?X-Goog-Algorithm=any" } else { "" }
    );
    let is_whole =
        request.as_reader().read_to_end(&mut body).is_ok() && request.headers().iter().any(has_token);
    let (status, head, body) =
        is_whole.then(|| ask(server, &head, &body)).flatten().unwrap_or((401, String::new(), Vec::new()));
    let wanted = head
        .lines()
        .filter(|line| ["etag:", "last-modified:"].iter().any(|name| line.to_lowercase().starts_with(name)));
    let headers =
        wanted.chain(is_upload.then_some("etag: \"1\"")).filter_map(|line| line.parse::<Header>().ok());
    let answer = Response::from_data(body).with_status_code(status).with_chunked_threshold(usize::MAX);
    // The client may have given up.
    let _ = request.respond(headers.fold(answer, Response::with_header));
}

impl Drop for FakeGcs {
    fn drop(&mut self) {
        self.relay.unblock();
    }
}
