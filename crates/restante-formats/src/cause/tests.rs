use restante_core::{Failure, Record};

use super::learner::{Tokens, learn};
use super::*;

const ORDER: &str = r#"{"id":"o-17","name":"Ann O'Lee","city":"杭州","country":"no","state":"NEW","items":[{"sku":"mug","n":12}]}"#;

fn pattern(value: &str, message: &str) -> Pattern {
    Pattern::of(&Letter::new(
        "billing",
        Record::new(value.to_owned()).with_key("alice"),
        Failure::new(message),
    ))
}

#[test]
fn what_varies_is_named_where_the_record_tells() {
    for (message, title) in [
        ("no stock for mug, 12 wanted", "no stock for <*> wanted"),
        ("no stock for mug: 12 wanted by alice", "no stock for <items.*.sku>: <items.*.n> wanted by <key>"),
        ("客户Ann O'Lee在杭州已退订", "客户<name>在<city>已退订"),
        ("state 'new' has no 'address2'", "state '<state>' has no 'address2'"),
        ("No enum constant a.Country.no", "No enum constant a.Country.<country>"),
        ("expected one of [NEW, PAID, SENT]", "expected one of [NEW, PAID, SENT]"),
        (r#"expected "PAID"|"NEW"|"SENT""#, r#"expected "PAID"|"NEW"|"SENT""#),
        (r#"expected "paid"|"new"|"sent""#, r#"expected "paid"|"new"|"sent""#),
        ("no enum a.Land.de at /v1/o-17?to=St.+Paul", "no enum a.Land.de at <*>"),
        ("items.0.price and /items/12/sku are required", "items.<*>.price and /items/<*>/sku are required"),
        ("no answer from pay.example.com in 500 ms", "no answer from <*> in <*>"),
        ("expired on Fri Dec 25 20:26:06 UTC 2026, sorry", "expired on <*>, sorry"),
        ("503 Service Unavailable: GET http://a/b?c=d", "503 Service Unavailable: GET <*>"),
        ("bad at line 1 column 404", "bad at line <*> column <*>"),
        ("ORA-00001: taken (SQLSTATE 23505), exit code 3", "ORA-00001: taken (SQLSTATE 23505), exit code 3"),
        ("Failing row contains (o-17, null, t, 2026-01-01, Ann O'Lee).", "Failing row contains (<*>)."),
        (r#"422: "{"error":"sold_out","sku":"mug"}""#, "422: error: sold_out; sku: <items.*.sku>"),
        (&format!("bad payload {ORDER} today"), "bad payload <*> today"),
        ("items[0] is bad; items[1] is bad\nitems[2] is bad", "items[<*>] is bad"),
    ] {
        assert_eq!(pattern(ORDER, message).title, title);
    }
    assert_eq!(pattern("Liam;mug", "Unrecognized token 'Liam'").title, "Unrecognized token '<value>'");
    assert!(
        [r#"{"n": 1."#, r#"{"n": -"#, r#"{"n": tr"#]
            .iter()
            .all(|cut| pattern(cut, "a").text == pattern("{", "b").text)
    );
    assert_eq!(pattern(&ORDER[..9], "end in a string").text, pattern(&ORDER[..13], "end after a comma").text);
}

#[test]
fn the_whole_message_counts_and_a_pattern_is_short() {
    let long = String::from_iter((0..2000).map(|n| ["no ", "yes ", "maybe "][n % 3]));
    assert_ne!(pattern(ORDER, &format!("{long} lost")).text, pattern(ORDER, &format!("{long} found")).text);
    for unit in ["a", "'", "{", "word ", "订", "mug ", ", ", "(1", "{\""] {
        let Pattern { text, title } = pattern(ORDER, &unit.repeat(100_000));
        assert!(text.len() <= 2020 && title.len() <= 300, "{unit}");
    }
}

#[test]
fn a_place_with_many_values_varies_and_one_with_few_does_not() {
    let names = ["ann", "Bo Chen", "cy", "Dee O'Hara", "eve", "fay", "gus"];
    let all = |form: &dyn Fn(usize) -> String| Vec::from_iter((0..names.len()).map(form));
    let learnt = |patterns: &[String]| learn(&Vec::from_iter(patterns.iter().map(String::as_str)));
    let logins = ["Failed", "Accepted"]
        .map(|verb| all(&|n| format!("{verb} login of {} at {} today", names[n], names[(n + 2) % 7])))
        .concat();
    assert_eq!(learnt(&logins), ["Failed login of <?> at <?> today", "Accepted login of <?> at <?> today"]);
    assert!(Tokens::of("no user <?>.").takes(&Tokens::of("no user Hal Ives.")));
    assert_eq!(Tokens::of("no user <?> at <*>").title("no user ann at <host>"), "no user <*> at <host>");
    for patterns in [
        all(&|n| format!("no field 'f{}'", &"abcdefg"[n..])),
        all(&|n| format!("got HTTP 40{n}")),
        all(&|n| format!("no {}", names[n])),
        all(&|n| format!("{0} {0} failed", &"abcdefg"[n..])),
    ] {
        assert_eq!(learnt(&patterns), [""; 0]);
    }
}
