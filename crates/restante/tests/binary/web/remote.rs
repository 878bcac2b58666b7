//! The API's own clients: the command line through `--server`, and the library's `Remote`.

use restante_core::{Letter, LetterSink, Remote};
use serde_json::json;

use super::{orders, serve, text};
use crate::support::Desk;
use crate::support::web::secret;

#[test]
fn commands_give_through_the_api_what_they_give_on_the_ledger() {
    let (desk, laptop) = (Desk::sqlite(), Desk::sqlite());
    let served = serve(&desk, "public_url = 'http://localhost/dlq'");
    let through =
        |who: &str, command: &str| format!("--server {}/dlq/ --token {} {command}", served.url, secret(who));
    let admin = |command: &str| through("admin", command);

    laptop.write(
        "letters.jsonl",
        orders(1200).map(|letter| format!("{letter}\n")).collect::<String>() + "junk",
    );
    laptop.fails(1, &admin("import letters.jsonl"), "letters.jsonl, line 1201");
    let first = desk.one("letters offset:0");
    let (id, cause) = (text(&first["id"]), text(&first["cause"]));
    for change in ["discard offset:1..9 --reason noise --yes", "restore offset:9", "reclassify"] {
        laptop.run(&admin(change));
    }
    for change in
        [format!("mute {cause} --for 1h"), format!("resolve {cause}"), format!("note {cause} known")]
    {
        laptop.run(&admin(&change));
    }
    let job = laptop.one(&through("operator", "replay offset:20,21 --fix '.n *= 2' --canary 1 --wait --yes"));
    assert_eq!(json!([job["actor"], job["recovered"]]), json!(["operator", 2]));
    assert_eq!(desk.by("state", ""), json!({"open": 1190, "discarded": 8, "recovered": 2}));

    let slow = laptop.spawn(&admin("replay offset:100.. --rate 1 --yes"));
    slow.wait_for_output("Ctrl-C pauses it");
    assert_eq!(slow.terminate().code(), Some(1));
    let paused = desk.one("replays list --limit 1");
    assert_eq!(paused["status"], "paused");
    laptop.run(&admin(&format!("replays cancel {}", paused["id"])));
    served.process.wait_for("the last batch", || (desk.count("state:replaying") == 0).then_some(()));

    let looks =
        ["causes", "letters --all", "count 'no stock'", "count --by state", "audit", "replays", "export"];
    for look in
        looks.map(String::from).into_iter().chain([format!("show {id}"), format!("show {id} --value")])
    {
        assert!(laptop.json(&admin(&look)) == desk.json(&look), "{look}");
    }
    laptop.fails(0, &admin("check"), "holds 1,200 letters");
    laptop.fails(2, &admin("count colour:red"), "neither a field nor a label");
    laptop.fails(2, &admin("replay offset:0 --fix-exec cat --yes"), "runs no command");
    laptop.fails(2, &admin("collect --brokers localhost:1"), "cannot work through --server");
    laptop.fails(1, &through("viewer", "restore offset:1"), "needs the role operator");
    laptop.fails(1, &through("stranger", "causes"), "RESTANTE_TOKEN");
    served.process.terminate();
    laptop.fails(1, &admin("causes"), "cannot reach Restante at");
    assert!(!laptop.path("restante.db").exists());
}

#[test]
fn the_librarys_copy_is_stored_once_and_a_refusal_is_seen() {
    let desk = Desk::sqlite();
    let served = serve(&desk, "");
    let letters: Vec<Letter> = orders(3).map(|letter| serde_json::from_value(letter).unwrap()).collect();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let store =
        |who: &str| runtime.block_on(Remote::new(&served.url).unwrap().token(secret(who)).store(&letters));
    assert!(store("viewer").is_err());
    assert_eq!(desk.count(""), 0);
    assert!(store("intake").is_ok() && store("intake").is_ok());
    assert_eq!(desk.count(""), 3);
}
