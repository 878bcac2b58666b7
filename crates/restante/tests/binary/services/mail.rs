//! Mail to a real SMTP server: aiosmtpd.

use std::process::Command;

use restante_testkit::Process;
use serde_json::{Value, json};

use crate::support::{Desk, letter};

const LOGIN: &str = "username = 'restante'\npassword = 'mail-secret'";

struct Server {
    process: Process,
    port: u16,
}

impl Server {
    /// Leaves its certificate at the desk.
    fn start(desk: &Desk, mode: &str) -> Self {
        desk.certify("mail");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/alerts/smtp.py");
        let mut python = Command::new("/usr/bin/python3");
        let process =
            Process::spawn(python.args([script, mode, "mail.pem", "mail.key"]).current_dir(desk.path("")));
        let port = process.wait_for("its port", || process.stdout().split_once('\n')?.0.parse().ok());
        Self { process, port }
    }

    fn configure(&self, desk: &Desk, keys: &str) {
        let addresses = "from = 'Restante <restante@shop.test>'\nto = ['oncall@shop.test', 'lead@shop.test']";
        let port = self.port;
        desk.write(
            "restante.toml",
            format!("[channel.mail]\nkind = 'email'\nhost = '127.0.0.1'\nport = {port}\n{addresses}\n{keys}"),
        );
    }

    fn mail(&self) -> Value {
        self.process.wait_for("a mail", || serde_json::from_str(self.process.stdout().lines().nth(1)?).ok())
    }
}

/// The output of a command that trusts the server's certificate.
#[track_caller]
fn trusting(desk: &Desk, code: i32, arguments: &str) -> String {
    let output = desk.command(arguments).env("SSL_CERT_FILE", desk.path("mail.pem")).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

#[test]
fn an_alert_arrives_by_starttls_and_forges_no_header() {
    let desk = Desk::sqlite();
    let server = Server::start(&desk, "starttls");
    server.configure(&desk, LOGIN);
    let consumer = "订单\r\nBcc: spy@evil.test\r\n\r\n.\r\n=?utf-8?q?=0ABcc:_spy?=";
    desk.import([letter(0, json!({"consumer": consumer, "labels": {"shop": "https://evil.test/pay"}}))]);
    trusting(&desk, 0, "alerts check");

    let mail = server.mail();
    assert_eq!(mail["to"], json!(["oncall@shop.test", "lead@shop.test"]));
    let (headers, body) = (mail["headers"].as_object().unwrap(), mail["body"].as_str().unwrap());
    let subject = "Restante [warning] New cause in 订单 Bcc: spy(at)evil.test . = ?utf-8?q?=0ABcc:_spy?=: 1 letter open";
    assert_eq!(headers["Subject"], subject);
    assert!(!headers.contains_key("Bcc") && headers["Auto-Submitted"] == "auto-generated", "{headers:?}");
    let link = format!("http://127.0.0.1:7878/causes/{}", desk.one("causes")["id"].as_str().unwrap());
    for part in ["IllegalStateException: no stock", "shop=https[:]//evil[.]test/pay (100%)", &link] {
        assert!(body.contains(part), "{body}");
    }
}

#[test]
fn implicit_tls_needs_a_trusted_certificate_and_the_right_password() {
    let desk = Desk::sqlite();
    let server = Server::start(&desk, "implicit");
    server.configure(&desk, "tls = 'implicit'\nusername = 'restante'\npassword = 'wrong-secret'");
    let refusal = trusting(&desk, 1, "alerts test");
    assert!(refusal.contains("535") && !refusal.contains("wrong-secret"), "{refusal}");
    server.configure(&desk, &format!("tls = 'implicit'\n{LOGIN}"));
    desk.fails(1, "alerts test", "certificate");
    trusting(&desk, 0, "alerts test");
    assert_eq!(server.mail()["headers"]["Subject"], "Restante [test] This channel works; nothing is wrong");
}

#[test]
fn mail_goes_in_the_clear_only_when_that_is_asked_for() {
    let desk = Desk::sqlite();
    let server = Server::start(&desk, "none");
    server.configure(&desk, "");
    desk.fails(1, "alerts test", "STARTTLS");
    server.configure(&desk, "tls = 'none'");
    desk.run("alerts test");
    assert_eq!(server.mail()["to"][0], "oncall@shop.test");
}

#[test]
fn a_recipient_that_is_refused_silences_no_other() {
    let desk = Desk::sqlite();
    let server = Server::start(&desk, "none");
    server.configure(&desk, "tls = 'none'");
    desk.write("restante.toml", desk.text_of("restante.toml").replace("oncall@", "gone@"));
    desk.fails(1, "alerts test", "gone@shop.test did not get it");
    assert_eq!(server.mail()["to"], json!(["lead@shop.test"]));
}
