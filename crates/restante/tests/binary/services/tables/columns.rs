//! Each server's types, names and TLS, and what `check` says.

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, DateTime, doc};
use restante_testkit::{Database, MariaDb, Mongo};
use serde_json::{Value, json};

use crate::support::Desk;
use crate::support::tables::Server;

const FIELDS: &str = "value = 'body', key = 'meta.order.id', headers = 'meta.headers', message = 'Why? `\"it\"`', failed_at = 'at'";

fn configure(desk: &Desk, url: &str, table: &str, order: &str, fields: &str) {
    let inbox = format!("[inbox.failed]\ndatabase = '{url}'\ntable = '{table}'\norder = '{order}'");
    desk.write("restante.toml", format!("{inbox}\nfields = {{ {fields} }}"));
}

/// The table has one row, with the same facts on each server. `at` has an index, and `n` has none.
#[track_caller]
fn reads(url: &str, table: &str, message: &str) -> Desk {
    let desk = Desk::sqlite();
    configure(&desk, url, table, "at", FIELDS);
    let said = desk.run("check");
    assert!(said.contains("its first row") && said.contains(message) && !said.contains("index"), "{said}");
    assert_eq!(desk.collect(), 1);
    let letter: Value = desk.one("export");
    let (record, failure) = (&letter["record"], &letter["failure"]);
    assert_eq!(
        json!([record["key"], record["value"], record["headers"], failure["message"], failure["failed_at"]]),
        json!(["é-17", {"base64": "AP8="}, [{"name": "tenant", "value": "acme"}], message, "2026-03-01T10:20:30.123Z"])
    );
    configure(&desk, url, table, "n", FIELDS);
    desk.fails(0, "check", "`n` has no index");
    assert_eq!(desk.collect(), 0, "another order makes no row a letter again");
    configure(&desk, url, table, "at", "value = 'bdy'");
    desk.fails(1, "check", "`bdy`, which `value` names");
    configure(&desk, url, table, "body", FIELDS);
    desk.fails(1, "collect --until-end", "must name a number, a time or an ObjectId");
    desk.write(
        "restante.toml",
        format!("[inbox.failed]\ndatabase = '{url}'\ntable = '{table}'\norder = 'at'"),
    );
    desk.fails(1, "collect --until-end", "map its columns");
    desk
}

const META: &str = r#"{"order": {"id": "é-17"}, "headers": {"tenant": "acme"}}"#;

#[test]
fn of_postgres_in_latin1_and_with_no_character_set() {
    for (encoding, why, message) in [("LATIN1", "\\xe9", "é"), ("SQL_ASCII", "\\xff", "\u{fffd}")] {
        let database = Database::with(&format!("ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"));
        let script = format!(
            r#"CREATE SCHEMA "My App";
               CREATE TABLE rows (n NUMERIC, at TIMESTAMPTZ UNIQUE, body BYTEA, meta JSONB, "Why? `""it""`" TEXT);
               CREATE VIEW "My App"."x; DROP TABLE rows" AS SELECT * FROM rows;
               INSERT INTO rows VALUES (1.5, '2026-03-01 12:20:30.123+02', '\x00ff', '{META}', convert_from('{why}', '{encoding}'))"#
        );
        database.connect().batch_execute(&script).unwrap();
        let url = format!("{}?options=-c%20TimeZone%3DAsia/Tokyo%20-c%20DateStyle%3DGerman", database.url());
        let desk = reads(&url, "My App.x; DROP TABLE rows", message);
        database.connect().batch_execute("INSERT INTO rows (n) VALUES (2)").unwrap();
        configure(&desk, &url, "rows", "at", FIELDS);
        desk.fails(1, "check", "has rows that are not collected");
        configure(&desk, &url, "none", "at", FIELDS);
        desk.fails(1, "collect", "there is no table none");
    }
}

#[test]
fn of_mariadb_in_gbk_and_over_tls() {
    let desk = Desk::sqlite();
    let [certificate, key] = desk.certify("db").map(|path| path.display().to_string());
    let options = format!(
        "--ssl-cert={certificate} --ssl-key={key} --require-secure-transport --default-time-zone=+02:00"
    );
    let server = Server::MariaDb(MariaDb::launch(&options));
    let mut session = server.session();
    session.sql(r#"CREATE TABLE `x``; y` (n DECIMAL(9, 2), at TIMESTAMP(3) NULL UNIQUE, body BLOB, meta JSON, `Why? ``"it"``` TEXT CHARSET gbk)"#);
    session.sql(&format!(
        "INSERT INTO `x``; y` VALUES (-1.5, '2026-03-01 12:20:30.123', x'00ff', '{META}', '库存')"
    ));
    let url = server.url("reader");
    reads(&format!("{url}?ssl-ca={certificate}"), "shop.x`; y", "库存");
    session.sql("INSERT INTO `x``; y` (n) VALUES (2)");
    for (url, saying) in [
        (format!("{url}?ssl-mode=VERIFY_IDENTITY"), "certificate"),
        (format!("{url}?ssl-mode=DISABLED"), "refuses"),
        (url, "has rows that are not collected"),
    ] {
        configure(&desk, &url, "x`; y", "at", FIELDS);
        desk.fails(1, "check", saying);
    }
}

#[test]
fn of_mongodb_over_tls() {
    let desk = Desk::sqlite();
    let [certificate, key] = desk.certify("db").map(|path| std::fs::read(path).unwrap());
    desk.write("both.pem", [certificate, key].concat());
    let [both, authority] = ["both.pem", "db.pem"].map(|name| desk.path(name).display().to_string());
    let mongo = Mongo::launch(&format!(
        "--tlsMode allowTLS --tlsCertificateKeyFile {both} --tlsCAFile {authority} --tlsAllowConnectionsWithoutCertificates"
    ));
    let at = DateTime::parse_rfc3339_str("2026-03-01T10:20:30.123Z").unwrap();
    let body = Binary { subtype: BinarySubtype::Generic, bytes: vec![0, 255] };
    let meta = doc! {"order": r#"{"id": "é-17"}"#, "headers": [{"key": "tenant", "value": "acme"}]};
    let order = doc! {"z": 1_i64 << 60, "a": [2.0, 0.5, null, at, &body], "é\"": true};
    let row = doc! {"_id": "a", "n": 1.5, "at": at, "body": body, "meta": meta, "Why? `\"it\"`": "库存", "order": order};
    mongo.run(doc! {"insert": "failed", "documents": [row]});
    mongo.run(doc! {"createIndexes": "failed", "indexes": [{"key": {"at": -1}, "name": "at"}]});
    let url = format!("{}?tls=true", mongo.url("reader"));
    reads(&format!("{url}&tlsCAFile={authority}"), "failed", "库存");

    configure(&desk, &url, "failed", "at", "value = 'order'");
    desk.fails(1, "collect --until-end", "certificate");
    configure(&desk, &mongo.url("reader"), "failed", "at", "value = 'order'");
    desk.collect();
    let json = r#"{"z":1152921504606846976,"a":[2,0.5,null,"2026-03-01T10:20:30.123Z","AP8="],"é\"":true}"#;
    assert_eq!(desk.one("export")["record"]["value"], json);

    mongo.run(doc! {"insert": "failed", "documents": [{"at": "yesterday"}]});
    desk.write("restante.toml", desk.text_of("restante.toml") + "\n[[mask]]\nfrom = 'value.z'");
    let (said, _) = desk.exits(1, "check");
    assert!(
        said.contains("has rows that are not collected") && said.contains("AP8=") && !said.contains("11529"),
        "{said}"
    );
}
