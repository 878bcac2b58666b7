//! A running `restante serve`, and a client for it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::LazyLock;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use restante_testkit::{DEADLINE, Process};
use serde_json::Value;

use super::Desk;

/// Making a client reads the public authorities, so tests share one. It keeps no connection, since ports are used again.
pub(crate) static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let builder = Client::builder().no_proxy().timeout(DEADLINE).pool_max_idle_per_host(0);
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
});

/// For the end of a configuration. A busy machine can hold up a query for longer than the usual 10 s.
pub(crate) const PATIENT: &str = "\n[web]\nquery_timeout = '5m'\n";

pub(crate) struct Served {
    pub(crate) process: Process,
    /// With no slash at its end.
    pub(crate) url: String,
    client: Client,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) bytes: Vec<u8>,
}

/// Of the token with this name.
pub(crate) fn secret(name: &str) -> String {
    format!("secret-of-{name}-0123456789")
}

pub(crate) fn token(name: &str, role: &str, more: &str) -> String {
    format!("[[token]]\nname = '{name}'\nrole = '{role}'\nsecret = '{}'\n{more}\n", secret(name))
}

/// The address that a process says its console is at.
#[track_caller]
pub(crate) fn console_of(process: &Process) -> String {
    process.wait_for("the console's address", || {
        let said = process.stdout() + &process.stderr();
        let (_, rest) = said.split_once("onsole is at")?;
        Some(rest.trim_start().split_once("/\n")?.0.into())
    })
}

impl Desk {
    /// Returns once the ledger is open.
    #[track_caller]
    pub(crate) fn serve(&self) -> Served {
        Served::of(self.spawn("serve")).ready()
    }
}

impl Served {
    #[track_caller]
    pub(crate) fn of(process: Process) -> Self {
        Self { url: console_of(&process), process, client: CLIENT.clone() }
    }

    #[track_caller]
    pub(crate) fn ready(self) -> Self {
        self.process.wait_for("readiness", || (self.get("", "/readyz").status == 200).then_some(()));
        self
    }

    /// The status line of the answer to a POST whose body never comes.
    pub(crate) fn announce(&self, path: &str, length: usize) -> String {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        write!(stream, "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n")
            .unwrap();
        BufReader::new(stream).lines().next().unwrap().unwrap()
    }

    /// With the token of this name, unless it is empty.
    pub(crate) fn request(&self, who: &str, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        if who.is_empty() { request } else { request.bearer_auth(secret(who)) }
    }

    /// It follows no redirect but that of a preview to its own address.
    #[track_caller]
    pub(crate) fn get(&self, who: &str, path: &str) -> Reply {
        let reply = Reply::to(self.request(who, Method::GET, path));
        if reply.status == 303 && reply.header("location").contains("once=") {
            self.get(who, reply.header("location"))
        } else {
            reply
        }
    }

    #[track_caller]
    pub(crate) fn post(&self, who: &str, path: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(who, Method::POST, path).body(body.to_string()))
    }
}

impl Reply {
    #[track_caller]
    pub(crate) fn to(request: RequestBuilder) -> Self {
        let reply = request.send().unwrap();
        Self {
            status: reply.status().as_u16(),
            headers: reply.headers().clone(),
            bytes: reply.bytes().unwrap().into(),
        }
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    #[track_caller]
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.bytes).unwrap()
    }

    #[track_caller]
    pub(crate) fn says(&self, status: u16, text: &str) {
        assert!(self.status == status && self.text().contains(text), "{}: {}", self.status, self.text());
    }
}
