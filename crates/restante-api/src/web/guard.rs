//! What every request passes through, and what every reply carries.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::web::app::App;
use crate::web::problem::Problem;
use crate::web::session::identify;
use crate::web::settings::Settings;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'self'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) async fn guard(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    take_prefix_off(&mut request, app.settings.prefix());
    let is_probe = ["/healthz", "/readyz"].contains(&request.uri().path());
    let mut response = match refusal(&app.settings, &request).filter(|_| !is_probe) {
        Some(problem) => problem.into_response(),
        None if is_probe || request.uri().path().starts_with("/assets/") => next.run(request).await,
        None => with_session(&app, request, next).await.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn with_session(app: &Arc<App>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let found = identify(app, request.headers()).await?;
    request.extensions_mut().extend(found);
    Ok(next.run(request).await)
}

/// Some proxies pass the prefix on, and some take it off themselves.
fn take_prefix_off(request: &mut Request, prefix: &str) {
    let rest = request.uri().path_and_query().and_then(|path| path.as_str().strip_prefix(prefix));
    let rest = rest.filter(|rest| !prefix.is_empty() && (rest.is_empty() || rest.starts_with(['/', '?'])));
    if let Some(uri) = rest.and_then(|rest| format!("/{}", rest.trim_start_matches('/')).parse().ok()) {
        *request.uri_mut() = uri;
    }
}

fn refusal(settings: &Settings, request: &Request) -> Option<Problem> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST.as_str()).unwrap_or_default();
    if !is_ours(settings, host) {
        let advice =
            "this server does not go by that Host name; add it to hosts under [web], or set public_url";
        return Some(Problem::new(StatusCode::FORBIDDEN, advice));
    }
    // Browsers send the first only to secure origins and to localhost.
    let is_foreign = match (text("sec-fetch-site"), text(header::ORIGIN.as_str())) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => {
            let is_public =
                settings.public_url.iter().any(|url| url.origin().ascii_serialization() == origin);
            !is_public && origin.split_once("://").is_none_or(|(_, from)| !from.eq_ignore_ascii_case(host))
        }
        (None, None) => false,
    };
    let follows_a_link = request.method() == Method::GET
        && text("sec-fetch-dest") == Some("document")
        && !request.uri().path().starts_with("/api/");
    (is_foreign && !follows_a_link)
        .then(|| Problem::new(StatusCode::FORBIDDEN, "requests from other sites are refused"))
}

/// Another site can point a name of its own at this machine, but an address is nobody's name.
fn is_ours(settings: &Settings, host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || settings.hosts.iter().any(|ours| ours.eq_ignore_ascii_case(name))
    })
}
