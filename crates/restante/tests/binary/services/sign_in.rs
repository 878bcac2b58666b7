//! Signing in through a real OpenID provider.

use jiff::Timestamp;
use reqwest::Method;
use restante_testkit::{Issuer, Process, WebServer};
use serde_json::{Value, json};

use super::browser::browse;
use crate::support::Desk;
use crate::support::web::{PATIENT, Reply, console_of};
use crate::web::teams::{TEAMS, fill, teams};

fn configure(desk: &Desk, issuer: &Issuer, more: &str) -> WebServer {
    let hook = WebServer::start(|_| restante_testkit::Reply::new(200, "{}"));
    let oidc = format!(
        "[web.oidc]\nissuer = '{}'\nclient_id = 'restante'\nclient_secret = '{}'",
        issuer.url,
        Issuer::SECRET
    );
    desk.write("restante.toml", format!("{}{oidc}\n{more}{PATIENT}", teams(&hook)));
    fill(desk);
    hook
}

#[test]
fn two_people_sign_in_over_tls_and_each_finds_only_their_teams_letters() {
    let desk = Desk::sqlite();
    let issuer = Issuer::launch(&desk.certify("tls"));
    let pipelines = TEAMS
        .map(|(team, _)| format!("[pipeline.{team}]\nsource = '*.{team}'\nto = '{team}.jsonl'\n"))
        .concat();
    let _hook = configure(
        &desk,
        &issuer,
        &format!("ca = 'tls.pem'\n[web.tls]\ncertificate = 'tls.pem'\nkey = 'tls.key'\n{pipelines}"),
    );
    let server = desk.spawn("serve");
    let url = console_of(&server);
    server.wait_for_output("serving the ledger");
    let laptop = Desk::sqlite();
    let remote = |arguments: &str| {
        let mut command = laptop.command(&format!("{arguments} --server {url}"));
        Process::spawn(command.env("HOME", laptop.path("")).env("SSL_CERT_FILE", desk.path("tls.pem")))
    };
    let said = |arguments: &str| {
        let process = remote(arguments);
        (process.wait().success(), process.stdout())
    };
    for (team, _) in TEAMS {
        let claims = json!({"sub": "robot", "groups": [team]});
        assert!(
            said(&format!("replay consumer:{team} offset:9 --yes --token {}", mint(&issuer, "own", claims)))
                .0
        );
    }
    let login = remote("login");
    let link = login.wait_for("a link", || {
        login
            .stderr()
            .split_inclusive('\n')
            .find(|line| line.starts_with("https") && line.ends_with('\n'))
            .map(String::from)
    });
    browse("teams.js", &[&url, link.trim()]);

    assert!(login.wait().success() && login.stdout().contains("Signed in as bob@shop.test"));
    assert_eq!(said("count --json"), (true, "{\"count\":10}\n".into()));
    assert!(said("logout").0 && !said("count").0);
    assert!(!server.stderr().contains(Issuer::SECRET));
}

/// A token that is valid but for these claims.
fn mint(issuer: &Issuer, key: &str, mut claims: Value) -> String {
    let now = Timestamp::now().as_second();
    for (name, value) in [
        ("iss", json!(issuer.url)),
        ("aud", json!("restante")),
        ("iat", json!(now)),
        ("exp", json!(now + 3600)),
    ] {
        claims.as_object_mut().unwrap().entry(name).or_insert(value);
    }
    issuer.mint(key, &claims)
}

#[test]
fn only_a_live_token_of_the_issuer_for_this_audience_is_taken() {
    let (desk, issuer) = (Desk::sqlite(), Issuer::launch(&[]));
    let _hook = configure(&desk, &issuer, "");
    let served = desk.serve();
    let count = |key: &str, mut claims: Value| {
        (claims["sub"], claims["groups"]) = (json!("ann"), json!(["billing"]));
        let token = mint(&issuer, key, claims);
        let reply = Reply::to(served.request("", Method::GET, "/api/v1/count").bearer_auth(&token));
        assert!(!(reply.text() + &served.process.stderr()).contains(&token));
        reply
    };
    assert_eq!(count("own", json!({})).json()["count"], 10);
    for (key, claims, saying) in [
        ("own", json!({"exp": 1_000_000_000}), "expired"),
        ("own", json!({"nbf": 9_000_000_000_u64}), "not valid yet"),
        ("own", json!({"aud": "kafka"}), "another audience"),
        ("own", json!({"iss": "https://other.test"}), "another issuer"),
        ("foreign", json!({}), "no signed token"),
        ("none", json!({}), "no signed token"),
    ] {
        count(key, claims).says(401, saying);
    }
}
