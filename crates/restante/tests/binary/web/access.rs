//! Who gets in.

use reqwest::Method;
use serde_json::json;

use super::{orders, serve, text};
use crate::support::web::{Reply, Served, secret, token};
use crate::support::{Desk, letter};

fn with(served: &Served, method: Method, path: &str, headers: &[(&str, &str)]) -> Reply {
    let request = served.request("", method, path);
    Reply::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)))
}

#[test]
fn a_public_address_needs_authentication_and_mistakes_name_no_secret() {
    let desk = Desk::sqlite();
    // An address for documentation, which no machine has.
    desk.fails(2, "serve --listen 192.0.2.1:7878", "needs authentication");
    for (tokens, message) in [
        ("[[token]]\nname = 'a'\nrole = 'admin'\nsecret = 'hunter2'".into(), "at least 16"),
        ("[[token]]\nname = 'a'\nrole = 'admin'\nsecret = 1234123412341234".into(), "at least 16"),
        (token("hunter", "admin", "query = 'state:opne'"), "not a state"),
        (token("a", "admin", "") + &token("a", "viewer", ""), "of another"),
    ] {
        desk.write("restante.toml", tokens);
        let (_, stderr) = desk.exits(2, "serve");
        assert!(
            stderr.contains(message) && !["hunter", "1234"].iter().any(|text| stderr.contains(text)),
            "{stderr}"
        );
    }
}

#[test]
fn other_sites_and_foreign_names_are_refused_on_loopback_too() {
    let desk = Desk::sqlite();
    let served = desk.serve();
    let (get, post) = (Method::GET, Method::POST);
    let link = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
    for (method, path, headers, status) in [
        (&get, "/", &[("host", "rebound.example")][..], 403),
        (&get, "/", &[("host", "localhost.rebound.example:80")], 403),
        (&get, "/", &[("host", "localhost:1")], 200),
        (&get, "/healthz", &[("host", "rebound.example")], 200),
        (&get, "/readyz", &[("host", "rebound.example")], 200),
        (&get, "/", &link, 200),
        (&get, "/api/v1/export", &link, 403),
        (&get, "/", &[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "image")], 403),
        (&post, "/restore", &link, 403),
        (&post, "/api/v1/reclassify", &[("origin", "http://127.0.0.1:1")], 403),
        (&post, "/api/v1/reclassify", &[("origin", "null")], 403),
        (&post, "/api/v1/reclassify", &[("origin", &served.url)], 200),
    ] {
        let reply = with(&served, method.clone(), path, headers);
        assert_eq!(reply.status, status, "{path} {headers:?}");
        assert!(
            reply.header("content-security-policy").starts_with("default-src 'none'; script-src 'self';")
        );
    }
}

#[test]
fn signing_in_works_under_a_prefix_and_leads_only_here() {
    let desk = Desk::sqlite();
    let served = serve(&desk, "public_url = 'https://tools.example.com/dlq'");
    served.get("", "/dlq/letters?q=x").says(401, r#"name="then" value="letters?q=x""#);
    let sign_in = |who, then| served.post("", "/dlq/sign-in", format!("token={}&then={then}", secret(who)));
    for who in ["stranger", "intake"] {
        let refused = sign_in(who, "audit");
        assert!(refused.status == 401 && !refused.text().contains(&secret(who)));
    }
    assert_eq!(sign_in("viewer", "%2Felsewhere.example").header("location"), "/dlq/");
    let signed = sign_in("viewer", "audit");
    let (cookie, attributes) = signed.header("set-cookie").split_once(';').unwrap();
    assert_eq!(signed.header("location"), "/dlq/audit");
    assert!(attributes.contains("HttpOnly; SameSite=Lax; Secure; Path=/dlq/") && !cookie.contains("secret"));
    for path in ["/dlq", "/dlq/", "/dlq/audit", "/audit"] {
        with(&served, Method::GET, path, &[("cookie", cookie), ("host", "tools.example.com")])
            .says(200, r#"<base href="/dlq/">"#);
    }
    assert!(served.post("", "/dlq/sign-out", "").header("set-cookie").contains("Max-Age=0"));
    assert!(!served.process.stderr().contains("secret-of"));
}

fn signing_out_ends_that_session_on_every_instance(desk: &Desk) {
    let instances = [serve(desk, ""), serve(desk, "")];
    let sign_in = |()| {
        let signed = instances[0].post("", "/sign-in", format!("token={}", secret("viewer")));
        signed.header("set-cookie").split_once(';').unwrap().0.to_owned()
    };
    let [first, second] = [(); 2].map(sign_in);
    let statuses = |cookie| {
        instances
            .each_ref()
            .map(|served| with(served, Method::GET, "/api/v1/count", &[("cookie", cookie)]).status)
    };
    assert_eq!(statuses(&first), [200; 2]);
    with(&instances[0], Method::POST, "/sign-out", &[("cookie", &first)]);
    assert_eq!([statuses(&first), statuses(&second)], [[401; 2], [200; 2]]);
}

#[test]
fn a_proxy_is_believed_only_from_its_own_address() {
    let me = |from: &str, names: &[&str]| {
        let desk = Desk::sqlite();
        let roles = "roles = { lead = 'admin' }";
        desk.write("restante.toml", format!("[web.proxy]\nfrom = ['{from}']\nheader = 'X-User'\n{roles}"));
        with(
            &desk.serve(),
            Method::GET,
            "/api/v1/me",
            &Vec::from_iter(names.iter().map(|name| ("x-user", *name))),
        )
    };
    assert_eq!(
        me("127.0.0.0/8", &["lead"]).json(),
        json!({"name": "lead", "role": "admin", "query": null, "teams": []})
    );
    me("127.0.0.1", &["guest"]).says(403, "guest has no role");
    me("127.0.0.1", &["lead", "guest"]).says(401, "needs a token");
    me("127.0.0.2", &["lead"]).says(401, "needs a token");
}

on_both!(signing_out_ends_that_session_on_every_instance, a_confined_token_sees_and_changes_only_its_letters);

fn a_confined_token_sees_and_changes_only_its_letters(desk: &Desk) {
    let foreign = |offset| letter(offset, json!({"consumer": "payroll", "record": {"value": "salary"}}));
    desk.import(orders(3).chain([foreign(8), foreign(9)]));
    let served = serve(desk, &token("team", "admin", "query = 'consumer:billing'"));
    let other = desk.one("letters offset:9");
    let (id, cause) = (text(&other["id"]), text(&other["cause"]));
    let order = json!({"q": "consumer:payroll offset:8", "pipeline": "billing"});
    let job = served.post("admin", "/api/v1/replays", order).json();
    let (letter, job) = (format!("/letters/{id}"), format!("/replays/{}", text(&job["id"])));
    for path in
        [&letter, &format!("{letter}/value"), &format!("{letter}/family"), &format!("/causes/{cause}"), &job]
    {
        assert_eq!(served.get("team", &format!("/api/v1{path}")).status, 404, "{path}");
    }
    for path in [format!("/causes/{cause}/resolve"), format!("{job}/cancel")] {
        assert_eq!(served.post("team", &format!("/api/v1{path}"), "").status, 404, "{path}");
    }
    for path in ["letters", "causes", "export", "facets", "counts?by=consumer", "audit", "replays", "sources"]
    {
        let mentions = |who| served.get(who, &format!("/api/v1/{path}")).text().contains("payroll");
        assert!(!mentions("team") && (mentions("admin") || path == "sources"), "{path}");
    }
    served
        .post("team", "/api/v1/letters", format!("{}\n{}", orders(5).last().unwrap(), foreign(7)))
        .says(403, "nothing was stored");
    served.post("team", "/api/v1/import", foreign(7)).says(403, "confined");
    let discarded = served.post("team", "/api/v1/discard", json!({"q": "not:offset:0", "reason": "ours"}));
    assert_eq!(
        (discarded.json(), desk.count(""), desk.count("offset:9 state:open")),
        (json!({"letters": 2}), 5, 1)
    );
}
