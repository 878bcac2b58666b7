//! Decoded letters in either database, with schema files and with a registry that fails as the test says.

use restante_core::Record;
use restante_testkit::{Reply, WebServer};
use serde_json::{Value, json};

use crate::support::web::token;
use crate::support::{Desk, letter};

on_both![a_file_serves_for_search_labels_and_fixes, letters_are_decoded_once_a_registry_is_named];

const CUSTOMER: &str = r#"{"type": "record", "name": "Customer", "fields": [
    {"name": "name", "type": "string"}, {"name": "phone", "type": "long"}]}"#;
/// The name `ann`, and the phone 2025550101.
const ANN: &[u8] = b"\x06ann\xaa\xc4\xdb\x8b\x0f";
const FILE: &str = "[[schema]]\ntopic = 'orders'\nfile = 'customer.avsc'\n";

fn with_value(offset: u64, value: &[u8]) -> Value {
    let value = json!(Record::new(value.to_vec()))["value"].take();
    letter(offset, json!({"record": {"value": value}, "failure": {"message": "2025550101 is not known"}}))
}

fn framed(id: u32, body: &[u8]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), body].concat()
}

/// It has only the schema 7.
fn registry() -> WebServer {
    WebServer::start(|request| match &request.target[..] {
        "/schemas/ids/7" => Reply::new(200, json!({"schema": CUSTOMER})),
        "/schemas/ids/7/versions?deleted=true" => {
            Reply::new(200, json!([{"subject": "orders-value", "version": 3}]))
        }
        "/subjects/orders-value/versions/3" => Reply::new(200, json!({"id": 7})),
        _ => Reply::new(404, json!({"error_code": 40403})),
    })
}

fn cluster_of(registry: &WebServer) -> String {
    format!("[cluster.test]\nbrokers = '127.0.0.1:1'\nschema_registry = '{}'\n", registry.url())
}

/// What a replay would send for the one letter of the query.
#[track_caller]
fn fixed(desk: &Desk, arguments: &str) -> Record {
    let mut preview = desk.one(&format!("replay {arguments} --to ./out --dry-run"));
    serde_json::from_value(preview["changes"][0]["after"].take()).unwrap_or_else(|_| panic!("{preview}"))
}

fn a_file_serves_for_search_labels_and_fixes(desk: &Desk) {
    desk.write("customer.avsc", CUSTOMER);
    desk.write("restante.toml", format!("{FILE}[[label]]\nname = 'phone'\nfrom = 'value.phone'"));
    desk.import([with_value(0, ANN), with_value(1, &ANN[..6])]);
    assert_eq!(desk.by("phone", r#"schema:customer.avsc '"phone\":2025"'"#), json!({"2025550101": 1}));
    let cut = desk.run(&format!("show {}", desk.one("letters offset:1")["id"]));
    assert!(
        cut.contains("cannot be decoded: .phone is cut short") && cut.contains("06 61 6e 6e aa c4"),
        "{cut}"
    );

    assert_eq!(fixed(desk, "offset:0 --fix '.phone = 1'").value.unwrap(), &b"\x06ann\x02"[..]);
    assert_eq!(fixed(desk, "offset:0 --fix-exec 'sed s/2025550101/2/'").value.unwrap(), &b"\x06ann\x04"[..]);
    assert_eq!(fixed(desk, "offset:1 --fix-exec 'head -c 4'").value.unwrap(), &ANN[..4]);
    desk.fails(
        0,
        "replay offset:1 --fix '.phone = 1' --to ./out --dry-run",
        "cannot be decoded by customer.avsc",
    );
    let mut edit = desk.command("replay offset:0 --edit --to ./out --dry-run");
    let edited = String::from_utf8(edit.env("EDITOR", "sed -i s/ann/bob/").output().unwrap().stdout).unwrap();
    assert!(edited.contains(r#"+ "name": "bob""#), "{edited}");

    // Without the file, the letter stays readable, and no JSON is sent where Avro is expected.
    desk.write("restante.toml", "");
    desk.run("reclassify");
    assert_eq!(desk.count("2025550101}"), 1);
    desk.fails(
        0,
        "replay offset:0 --fix-exec 'echo {}' --to ./out --dry-run",
        "customer.avsc, which is not configured",
    );
}

fn letters_are_decoded_once_a_registry_is_named(desk: &Desk) {
    let (registry, huge) = (registry(), b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f");
    let values =
        [framed(7, ANN), framed(7, huge), framed(8, ANN), vec![0, 0], br#"{"name":"ann","phone":1}"#.into()];
    desk.import((0..).zip(&values).map(|(offset, value)| with_value(offset, value)));
    let show = |offset| desk.run(&format!("show {}", desk.one(&format!("letters offset:{offset}"))["id"]));
    assert!(show(0).contains("give its cluster a schema_registry"));
    let exported = desk.json("export");

    let flag = format!("--schema-registry {}", registry.url());
    assert_eq!(desk.one(&format!("reclassify {flag}"))["changed"], 4);
    assert_eq!(desk.by("schema", ""), json!({"orders-value/v3/id7": 2, "id8": 1, "unknown": 1, "null": 1}));
    for (offset, saying) in
        [(0, "2025550101}"), (1, ".name is cut short: it claims"), (2, "has no schema 8"), (3, "cut short")]
    {
        assert!(show(offset).contains(saying), "{}", show(offset));
    }
    let records =
        |letters: Vec<Value>| Vec::from_iter(letters.into_iter().map(|letter| letter["record"].clone()));
    assert_eq!(records(desk.json("export")), records(exported));

    let expected = framed(7, b"\x06ann\x02");
    assert_eq!(fixed(desk, &format!("offset:4 --fix-schema v3 {flag}")).value.unwrap(), expected);
    // The ledger's copy serves with no registry at all.
    registry.take();
    assert_eq!(fixed(desk, "offset:0 --fix '.phone = 1'").value.unwrap(), expected);
    assert!(registry.take().is_empty());
}

#[test]
fn unknown_ids_cause_no_flood_and_keep_no_real_one_waiting() {
    let (desk, registry) = (Desk::sqlite(), registry());
    desk.write("restante.toml", cluster_of(&registry));
    let ids = (100..5100).chain([7; 2]);
    let began = std::time::Instant::now();
    desk.import((0..).zip(ids).map(|(offset, id)| with_value(offset, &framed(id, ANN))));
    assert!(registry.take().len() as u64 <= 34 + 2 * began.elapsed().as_secs());
    assert!(desk.by("schema", "").as_object().unwrap().len() <= 102);
    let served = desk.serve();
    served.process.wait_for("the real schema", || (desk.count("2025550101}") == 2).then_some(()));
}

#[test]
fn masks_hide_a_decoded_field_with_its_bytes() {
    let desk = Desk::sqlite();
    desk.write("customer.avsc", CUSTOMER);
    for mask in ["from = 'value.phone'", "pattern = '202555[0-9]+'"] {
        let tokens = token("viewer", "viewer", "");
        desk.write("restante.toml", format!("{FILE}[[mask]]\n{mask}\n{tokens}"));
        desk.import([with_value(0, ANN)]);
        let served = desk.serve();
        let letter = served.get("viewer", "/api/v1/letters").json()["items"][0].take();
        assert_eq!(letter["record"]["value"], "[masked]");
        let page = served.get("viewer", &format!("/letters/{}", letter["id"].as_str().unwrap())).text();
        for shown in [letter.to_string(), page] {
            assert!(shown.contains("ann") && !shown.contains("2025550101"), "{shown}");
        }
    }
}

#[test]
fn redaction_keeps_the_other_fields_and_nothing_that_it_could_not_read() {
    let (desk, registry) = (Desk::sqlite(), registry());
    desk.write("restante.toml", cluster_of(&registry) + "[[mask]]\npattern = '202555[0-9]+'\nredact = true");
    desk.import([with_value(0, &framed(7, ANN))]);
    registry.answer(|_| Reply::new(503, ""));
    desk.import([with_value(1, &framed(9, ANN))]);
    desk.write("restante.toml", cluster_of(&registry));
    desk.run("reclassify");
    let letters = desk.json("export");
    let kept =
        letters.iter().map(|letter| json!([letter["record"]["value"], letter["decoded"]["value"]["json"]]));
    assert_eq!(
        Vec::from_iter(kept),
        [json!(["[masked]", r#"{"name":"ann","phone":"[masked]"}"#]), json!(["[masked]", null])]
    );

    let other = Desk::sqlite();
    other.import(letters);
    assert_eq!(other.count("ann"), 1);
}

#[test]
fn a_purge_uses_the_ledgers_schemas_and_tells_of_letters_that_have_none() {
    let (desk, registry) = (Desk::sqlite(), registry());
    let rule = "retention = [{ query = 'state:discarded', after = '0s', archive = 'cold', remember = '0s' }]";
    desk.write("restante.toml", format!("{rule}\n{}", cluster_of(&registry)));
    desk.import([with_value(0, &framed(7, ANN))]);
    desk.run("discard offset:0 --reason old --yes");
    desk.run("retention");
    let away = WebServer::start(|_| Reply::new(503, ""));
    desk.write("restante.toml", format!("{rule}\n{}", cluster_of(&away)));
    assert_eq!(desk.one("purge 2025550101} --yes"), json!({"letters": 0, "archived": 1, "unfinished": []}));
    desk.run("retention");
    let again = desk.serve().post("", "/api/v1/letters", with_value(0, &framed(7, ANN))).json();
    assert_eq!(again, json!({"new": 0, "repeats": 1}), "it is remembered for good");

    desk.import([with_value(1, &framed(9, ANN))]);
    desk.fails(1, "purge 2025550101} --yes", "1 letter could not be looked into, for want of a schema");
}

#[test]
fn a_schema_is_found_by_its_subject_its_context_a_header_or_a_wide_id() {
    let desk = Desk::sqlite();
    let registry = WebServer::start(|request| match request.target.trim_start_matches("/apis/ccompat/v7") {
        "/schemas/ids/7?subject=orders-value"
        | "/schemas/ids/8?subject=%3A.shop%3A"
        | "/schemas/guids/01010101-0101-0101-0101-010101010101" => {
            Reply::new(200, json!({"schema": CUSTOMER}))
        }
        "/apis/registry/v2/ids/globalIds/9?dereference=true" => Reply::new(200, CUSTOMER),
        "/schemas/ids/7" => Reply::new(403, json!({"error_code": 40301})),
        _ => Reply::new(404, json!({"error_code": 40403})),
    });
    let configure = |more: &str| {
        let table = format!("schema_registry = {{ url = '{}/apis/ccompat/v7' {more} }}", registry.url());
        desk.write("restante.toml", format!("[cluster.test]\nbrokers = '127.0.0.1:1'\n{table}"));
    };
    let in_header = |offset, name: &'static str, value: Vec<u8>| {
        let mut letter = with_value(offset, ANN);
        letter["record"] = json!(Record::new(ANN).with_header(name, value));
        letter
    };
    configure("");
    desk.import([
        with_value(0, &framed(7, ANN)),
        with_value(1, &framed(0, &[&9_u32.to_be_bytes(), ANN].concat())),
        in_header(2, "__value_schema_id", vec![1; 17]),
        in_header(3, "apicurio.value.globalId", 9_u64.to_be_bytes().into()),
        with_value(4, &[&[3, 0][..], &[1; 16], ANN].concat()),
    ]);
    assert_eq!(desk.count("value.name:ann"), 4);
    desk.fails(0, &format!("show {}", desk.one("letters offset:4")["id"]), "AWS Glue");
    for (offset, front) in [(1, &[0, 0, 0, 0, 0, 0, 0, 0, 9][..]), (2, &[]), (3, &[])] {
        assert_eq!(
            fixed(&desk, &format!("offset:{offset} --fix '.phone = 1'")).value.unwrap(),
            [front, b"\x06ann\x02"].concat()
        );
    }
    configure(", context = 'shop'");
    desk.import([with_value(5, &framed(8, ANN))]);
    assert_eq!(desk.count("value.name:ann offset:5"), 1);
}
