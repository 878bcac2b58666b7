use restante_testkit::{Reply, WebServer};
use serde_json::json;

use super::*;

#[track_caller]
fn says<T: fmt::Debug>(result: Result<T, impl fmt::Debug>, text: &str) {
    let error = format!("{:?}", result.unwrap_err());
    assert!(error.contains(text), "{error}");
}

fn registry(table: &str) -> Result<Registry, String> {
    toml::from_str(table).map_err(|error| error.message().into())
}

fn at(server: &WebServer) -> Registry {
    server.url().parse().unwrap()
}

#[test]
fn credentials_are_sent_and_never_shown() {
    let server = WebServer::start(|_| Reply::new(401, "secret"));
    let url = server.url();
    for (table, authorization) in [
        (format!("url = '{url}/sr/'\nuser = 'me'\npassword = 'secret'"), "Basic bWU6c2VjcmV0"),
        (format!("url = '{}/sr'", url.replace("//", "//me:secre%74@")), "Basic bWU6c2VjcmV0"),
        (format!("url = '{url}/sr'\ntoken = 'secret'"), "Bearer secret"),
    ] {
        let registry = registry(&table).unwrap();
        let shown = format!("{registry:?} {:?}", registry.schema(7));
        assert!(shown.contains("check its user and password") && !shown.contains("secre"), "{shown}");
        let [request] = server.take().try_into().unwrap();
        assert_eq!(
            (&request.target[..], request.header("authorization")),
            ("/sr/schemas/ids/7", Some(authorization))
        );
    }
    says(registry("url = 'https://r.test'\nuser = 'me'"), "with a `password`");
    says(registry("url = 'r.test:8081'"), "needs one URL");
    says(registry("url = 'http://a.test,http://b.test'"), "needs one URL");
}

#[test]
fn only_the_registrys_own_word_makes_a_schema_unknown() {
    let server = WebServer::start(|_| Reply::new(404, json!({"error_code": 40403})));
    assert_eq!(
        at(&server).schema(7).unwrap_err(),
        Unread::NoSchema("the schema registry has no schema 7".into())
    );
    for status in [200, 302, 403, 404, 429, 500, 503] {
        server.answer(move |_| Reply::new(status, "<html>").with("location", "/elsewhere"));
        server.take();
        assert!(matches!(at(&server).schema(7), Err(Unread::Waiting(_))), "{status}");
        assert_eq!(server.take().len(), 1, "{status}");
    }
}

#[test]
fn a_schema_is_asked_for_once_and_needs_no_versions() {
    let server = WebServer::start(|request| {
        let references = json!([{"name": "a/id.proto", "subject": "a/id.proto", "version": 2}]);
        let answer = |text| {
            Reply::new(200, json!({"schemaType": "PROTOBUF", "schema": text, "references": references}))
        };
        match &request.target[..] {
            "/schemas/ids/7" => answer("import 'a/id.proto'; message M { optional Id id = 1; }"),
            "/subjects/a%2Fid.proto/versions/2?deleted=true" => answer("message Id {}"),
            _ => Reply::new(403, ""),
        }
    });
    let registry = at(&server);
    let stored = [(); 3].map(|()| registry.schema(7).unwrap().stored());
    assert_eq!(server.take().len(), 3);
    assert_eq!(
        Schema::from_stored(&stored[2])
            .unwrap()
            .read(&[b"\0\0\0\0\x07", &b"\0\x0a\0"[..]].concat().into())
            .unwrap()
            .json,
        r#"{"id":{}}"#
    );
}
