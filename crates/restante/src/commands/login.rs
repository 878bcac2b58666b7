use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use restante_api::requests::WhoAmI;
use restante_api::web::random_secret;

use crate::output::{self, words};
use crate::server::Server;
use crate::{Usage, logins};

const PATIENCE: Duration = Duration::from_mins(10);

fn server(url: Option<&String>) -> Result<Server> {
    Server::new(
        url.ok_or_else(|| {
            Usage("name the server, as in `restante login https://restante.example.com`".into())
        })?,
        None,
    )
}

pub(super) fn login(url: Option<&String>) -> Result<()> {
    let (server, secret, began) = (server(url)?, random_secret()?, Instant::now());
    let fetch = || server.post_text("sign-in/terminal/session", &secret);
    // A server that signs nobody in says so now.
    fetch()?;
    let (root, id) = (server.url.as_str().trim_end_matches('/'), blake3::hash(secret.as_bytes()).to_hex());
    output::note(format_args!("Open this in a browser, and allow the code {}:", words::terminal_code(&id)));
    output::note(format_args!("{root}/sign-in/terminal?id={id}"));
    let session = loop {
        std::thread::sleep(Duration::from_secs(1));
        if let Some(session) = fetch()? {
            break session;
        }
        ensure!(began.elapsed() < PATIENCE, "nobody allowed it within 10 minutes");
    };
    logins::keep(&server.url, &session).context("cannot keep the session")?;
    let name = Server::new(root, None)?.ask(&WhoAmI {})?.name;
    Ok(output::line(format_args!(
        "Signed in as {}. Give --server {root}, or set RESTANTE_SERVER.",
        words::clean_line(&name)
    ))?)
}

pub(super) fn logout(url: Option<&String>) -> Result<()> {
    let server = server(url)?;
    ensure!(logins::session(&server.url).is_some(), "this terminal is not signed in to {}", server.url);
    let ended = server.post_text("sign-out", "");
    logins::forget(&server.url)?;
    ended.context("the session is forgotten here, but not ended")?;
    Ok(output::line("Signed out.")?)
}
