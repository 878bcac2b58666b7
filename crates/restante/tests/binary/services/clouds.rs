//! Google's and Azure's object stores, wherever S3 works.

use restante_adapters::testing::conformance;
use restante_adapters::{Store, StoreInbox};
use restante_core::{Failure, Letter, LetterSink};
use restante_kafka::{ObjectStore, ObjectStoreBuilder};
use restante_testkit::{Azurite, FakeGcs, Proxy};
use serde_json::json;

use crate::support::{Desk, letter};

fn works(scheme: &str, table: &str, proxy: &Proxy, keyed: impl Fn(ObjectStoreBuilder) -> ObjectStoreBuilder) {
    let (desk, root) = (Desk::sqlite(), format!("{scheme}://letters"));
    let (library, runtime) =
        (ObjectStore::builder(format!("{root}/library")), tokio::runtime::Runtime::new().unwrap());
    assert!(library.clone().build().unwrap_err().to_string().contains("instance_role = true"));
    let letters =
        conformance::awkward_records().into_iter().map(|record| Letter::new("a", record, Failure::new("m")));
    runtime.block_on(keyed(library).build().unwrap().store(&Vec::from_iter(letters))).unwrap();
    let buckets = toml::from_str(&table.replace("[bucket.", "[")).unwrap();
    let store = |prefix: &str| Store::new(&format!("{root}/{prefix}").parse().unwrap(), &buckets).unwrap();
    let library = store("library");
    conformance::inbox(&conformance::awkward_records(), || Box::new(StoreInbox::new(&library, true)), |_| {});
    library.delete(["missing"]).unwrap();

    let stores = format!(
        "collect.stores = ['{root}/inbox']\nlarge_values = {{ above = '1kB', store = '{root}/values' }}\n\
         retention = [{{ after = '0s', archive = '{root}/archive' }}]\n\
         pipeline.logs = {{ source = 'app.log', parse = 'json', letters = ['{root}/inbox'] }}"
    );
    desk.write("restante.toml", format!("{stores}\n{table}"));
    desk.write("app.log", "{}\nnot json\n");
    desk.run("run");
    desk.crash("collect.read:1", "collect --until-end");
    desk.crash("collect.stored:1", "collect --until-end");
    desk.collect();
    assert_eq!((desk.count("consumer:logs"), store("inbox").letter_files().unwrap().len()), (1, 0));
    let large = "x".repeat(5000);
    desk.import([letter(0, json!({"record": {"value": large}}))]);
    desk.run("discard state:open --reason later --yes");

    proxy.cut();
    desk.fails(1, "retention", &root);
    proxy.restore();
    desk.crash("archive.written:1", "retention");
    desk.run("retention");
    assert_eq!(desk.count(""), 0);
    assert_eq!(desk.one(&format!("import {root}/archive"))["new"], 2);
    assert_eq!(desk.one("export consumer:billing")["record"]["value"], large);
    desk.fails(0, "check", &format!("{root}/values: it can be written and read"));
    desk.run("purge consumer:billing --reason asked --yes");
    assert_eq!(
        Desk::sqlite()
            .one(&format!("import {root}/archive --config {}", desk.path("restante.toml").display()))["new"],
        1
    );
}

#[test]
fn google_cloud_storage() {
    let gcs = FakeGcs::launch("letters");
    let key = std::fs::read_to_string(gcs.service_account()).unwrap();
    works("gs", &gcs.table(), &gcs.proxy, |store| store.endpoint(gcs.endpoint()).service_account(&key));
}

#[test]
fn azure_blob_storage() {
    let azure = Azurite::launch("letters");
    let keyed = |store: ObjectStoreBuilder| {
        store.endpoint(azure.endpoint()).account(Azurite::ACCOUNT).account_key(Azurite::KEY)
    };
    works("az", &azure.table(), &azure.proxy, keyed);

    let desk = Desk::sqlite();
    let table = azure
        .table()
        .replace(&format!("access_key = '{}'", Azurite::KEY), "sas_token = 'sv=2022-11-02&sig=hush%2Bhush'");
    desk.write("restante.toml", table);
    let (_, said) = desk.exits(1, "import az://letters/archive");
    assert!(said.contains("az://letters/archive") && !said.contains("hush"), "{said}");
}
