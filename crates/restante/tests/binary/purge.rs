//! An erasure request, from the preview to the last byte.

use serde_json::{Value, json};

use crate::fields::SPELLINGS;
use crate::storage::{aged, holds};
use crate::support::Desk;

const ARCHIVE: &str = "retention = [{ after = '30d', archive = 'cold' }]";

on_both!(
    a_purge_takes_whole_words_and_labels_of_any_age,
    a_purge_by_key_or_label_spares_an_id_that_differs_in_case,
    no_spelling_of_the_name_is_left,
    serve_finishes_a_purge_that_was_killed
);

/// An open letter, and one that retention archives.
fn of(n: u64, customer: &str) -> [Value; 2] {
    [aged(n, "open", 0, "orders"), aged(n + 1000, "recovered", 40, "orders")].map(|mut letter| {
        letter["record"]["value"] = format!(r#"{{"customer":"{customer}"}}"#).into();
        letter
    })
}

fn a_purge_takes_whole_words_and_labels_of_any_age(desk: &Desk) {
    desk.import((0..).zip(["c-7", "c-70", "c-71", "c-8"]).flat_map(|(n, customer)| of(n, customer)));
    desk.write(
        "restante.toml",
        format!("{ARCHIVE}\nlabel = [{{ name = 'customer_id', from = 'value.customer' }}]"),
    );
    desk.run("retention");
    assert_eq!(desk.one("purge c-7 --dry-run")["values"], json!([{"value": "c-7", "count": 2}]));
    let wide = desk.run("purge c-7* --dry-run");
    assert!(
        wide.contains("c-71")
            && wide.contains("It would erase 3 letters from the ledger and 3 from archives"),
        "{wide}"
    );
    for query in ["c-7", "customer_id:c-8"] {
        assert_eq!(
            desk.one(&format!("purge {query} --yes")),
            json!({"letters": 1, "archived": 1, "unfinished": []})
        );
    }
    assert_eq!(desk.by("value.customer", ""), json!({"c-70": 1, "c-71": 1}));
}

fn a_purge_by_key_or_label_spares_an_id_that_differs_in_case(desk: &Desk) {
    desk.write("restante.toml", "label = [{ name = 'customer_id', from = 'value.customer' }]");
    desk.import((0..).zip(["aB3", "Ab3", "AB3"]).map(|(n, customer)| {
        let [mut letter, _] = of(n, customer);
        letter["record"]["key"] = customer.into();
        letter
    }));
    for query in ["customer_id:aB3", "key:Ab3"] {
        assert_eq!(desk.one(&format!("purge {query} --yes"))["letters"], 1, "{query}");
    }
    assert_eq!(desk.by("customer_id", ""), json!({"AB3": 1}));
}

fn no_spelling_of_the_name_is_left(desk: &Desk) {
    desk.write("restante.toml", format!("{ARCHIVE}\nlabel = [{{ name = 'who', from = 'value.customer' }}]\n[[alert]]\nquery = 'state:open'\nbacklog_above = 0"));
    let mut letters = Vec::from_iter(
        (0..).zip(SPELLINGS).flat_map(|(n, (written, _))| of(n, written)).chain(of(9, "Kept")),
    );
    letters[0]["failure"]["message"] = "MÜSSIG has no card".into();
    desk.import(letters);
    for command in ["retention", "alerts check", "discard Müßig --reason 'asked by müßig' --yes"] {
        desk.run(command);
    }
    assert!(desk.run("--json alerts").contains("MÜSSIG"));
    for (_, typed) in SPELLINGS {
        let purged = desk.one(&format!("purge '\"{typed}\"' --reason 'for {typed}' --yes"));
        assert_eq!(purged, json!({"letters": 1, "archived": 1, "unfinished": []}), "{typed}");
    }
    let spellings = r"(?i)müßig|müssig|u00fc|杭州|u676d|shop\.example|4915550100";
    let shown = ["audit --all", "alerts list --all", "alerts deliveries", "causes", "export"]
        .map(|command| desk.run(&format!("--json {command}")));
    assert!(
        !holds(desk, spellings) && !regex::Regex::new(spellings).unwrap().is_match(&shown.concat()),
        "{shown:?}"
    );
    assert!(holds(desk, "Kept") && shown[0].contains("for [erased]"));
}

fn serve_finishes_a_purge_that_was_killed(desk: &Desk) {
    desk.write("restante.toml", ARCHIVE);
    desk.import(of(0, "Erased-One").into_iter().chain(of(1, "Kept")));
    desk.run("retention");
    desk.crash("purge.deleted:1", "purge erased-one --yes");
    assert!(holds(desk, "Erased-One"));
    let served = desk.serve();
    served.process.wait_for_output("is finished: 1 letter more");
    // A reader can put off the emptying of SQLite's log until the next round.
    served.process.wait_for("the bytes to go", || (!holds(desk, "(?i)erased-one")).then_some(()));
    served.process.kill();
    assert!(!holds(desk, "(?i)erased-one") && holds(desk, "Kept"));
}

#[test]
fn serve_empties_sqlites_log_after_a_purge_that_was_killed_at_its_end() {
    let desk = Desk::sqlite();
    desk.import(of(0, "Erased-One").into_iter().chain(of(1, "Kept")));
    desk.crash("purge.done:1", "purge erased-one --yes");
    assert!(holds(&desk, "(?i)erased-one"));
    desk.serve().process.wait_for("the bytes to go", || (!holds(&desk, "(?i)erased-one")).then_some(()));
}

#[cfg(feature = "services")]
#[test]
fn purge_and_retention_free_a_full_disk() {
    let desk = Desk::sqlite();
    let bulky = |n: u64| {
        let mut letter = aged(n, if n < 1500 { "open" } else { "discarded" }, 90, "orders");
        letter["record"]["value"] = {
            let mut random = fastrand::Rng::with_seed(n);
            String::from_iter((0..6000).map(|_| random.alphanumeric())).into()
        };
        format!("{letter}\n")
    };
    desk.write("in.jsonl", String::from_iter((0..3000).map(bulky)));
    let script = "mkdir disk && mount -t tmpfs -o size=64m disk disk && export RESTANTE_LEDGER=disk/r.db && \"$0\" import in.jsonl || exit
                  for command in 'purge state:open --yes' retention; do
                    cat /dev/zero >>disk/filler; before=$(stat -c %s disk/r.db)
                    \"$0\" $command || exit
                    [ $((before - $(stat -c %s disk/r.db))) -gt 5000000 ] || exit
                    echo '{\"record\": {\"value\": \"v\"}, \"failure\": {\"message\": \"m\"}}' | \"$0\" import - || exit
                  done";
    let mut command = std::process::Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_restante")]);
    let output = desk.here(command).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
