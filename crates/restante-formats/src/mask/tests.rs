use restante_core::{Failure, FoundAt, KafkaOrigin, Origin, Record};

use super::*;

fn masks(tables: &[&str]) -> Masks {
    let label = toml::from_str("name = 'caller'\nfrom = 'value.customer.phone'").unwrap();
    Masks::new(tables.iter().map(|table| toml::from_str(table).unwrap()).collect(), &[label])
}

fn letter(value: impl Into<Bytes>, message: &str) -> Letter {
    let mut letter = Letter::new("billing", Record::new(value), Failure::new(message));
    letter.origin = Some(Origin::Kafka(KafkaOrigin::new("orders", 0, 7)));
    letter
}

fn masked(from: &str, value: &[u8], message: &str) -> (String, String) {
    let mut letter = letter(value.to_vec(), message);
    masks(&[&format!("from = '{from}'")]).letter(&mut letter);
    (String::from_utf8(letter.record.value.unwrap().into()).unwrap(), letter.failure.message)
}

#[test]
fn a_path_hides_its_part_and_keeps_every_other_byte() {
    for (from, value, expected) in [
        (
            "value.a.b",
            r#"{"n": 1.10, "a": {"b": 4711, "b": "Ann"}}"#,
            r#"{"n": 1.10, "a": {"b": "[masked]", "b": "[masked]"}}"#,
        ),
        ("value.a.*.b", r#"{"a":[{"b":{"c":1}},{"b":null},3]}"#, r#"{"a":[{"b":"[masked]"},{"b":null},3]}"#),
        ("value.a.b", r#"{"a":"{\"b\":\"Ann\"}"}"#, r#"{"a":"{\"b\":\"[masked]\"}"}"#),
        ("value.b", r#"{"\u0062":"Ann"}"#, r#"{"\u0062":"[masked]"}"#),
        ("value.a.name", r#"{"a":{"x":1,"name":"An"#, r#"{"a":{"x":1,"name[masked]"#),
        ("value.name", r#"{"\ud800":1,"name":"Ann"}"#, r#"{"\ud800":1,"name":"[masked]"}"#),
        ("value.name", "plain text", "plain text"),
        ("value.name", "\0\0\0\0*Ann", "[masked]"),
    ] {
        assert_eq!(masked(from, value.as_bytes(), "").0, expected);
    }
    let deep = format!(r#"{{"name":{}"Ann"{}}}"#, "[".repeat(200_000), "]".repeat(200_000));
    assert_eq!(
        masked("value.name", deep.as_bytes(), "Ann"),
        (r#"{"name":"[masked]"}"#.into(), MASKED.into())
    );
}

#[test]
fn hidden_text_is_hidden_wherever_the_letter_repeats_it() {
    let value = r#"{"customer":{"phone":"Zo\u00eb-77"}}"#;
    let mut letter = letter(value, "cannot call Zoë-77");
    letter.record =
        letter.record.with_key("Zoë-77").with_header("to", "<Zoë-77>").with_header("Secret", "s3cr3t");
    letter.failure.trace = Some(format!("at [Source: {value}] with s3cr3t"));
    letter.labels = [("caller".into(), "Zo".into()), ("note".into(), "for Zoë-77".into())].into();
    letter.found_at = Some(FoundAt::new("orders.DLT", 0, 0));
    letter.found_at.as_mut().unwrap().value = Some("base64 of Zo".into());
    let masks = masks(&["from = 'value.customer.phone'", "from = 'header.secret'"]);
    assert_eq!(masks.message(&letter), "cannot call [masked]");
    masks.letter(&mut letter);
    let json = serde_json::to_string(&letter).unwrap();
    assert!(!json.contains("Zo") && !json.contains("s3cr3t"), "{json}");
    assert_eq!((masks.label("caller", "x"), masks.label("note", "x")), (MASKED.into(), "x".into()));
    assert_eq!(masked("value.name", br#"{"name":"Annika","#, "near Annika").1, "near [masked]");
}

#[test]
fn builtins_find_their_kind_and_leave_ids_and_times() {
    let masks = masks(&["builtin = 'email'", "builtin = 'phone'", "builtin = 'card'", "builtin = 'bearer'"]);
    for secret in [
        "ann.o'neil+x@mail.example.co",
        "+44 20 7946 0958",
        "(202) 555-0143",
        "13800138000",
        "4111111111111111",
        "4111 1111 1111 1111",
        "3782-822463-10005",
        "Bearer abc.DEF-1=",
        "eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln",
    ] {
        assert_eq!(masks.text(&format!("用户:{secret}, no")), "用户:[masked], no");
    }
    assert_eq!(masks.text("手机13800138000无效"), "手机[masked]无效");
    let plain = "4111111111111112 at 1798156800000, 2026-12-25T08:00:00+08:00 from 10.20.30.40 Order@1a2b3c";
    assert_eq!(masks.text(plain), plain);
}

#[test]
fn only_a_letter_that_kafka_can_give_back_is_redacted() {
    let masks = masks(&["topic = 'ord*'\nbuiltin = 'email'\nredact = true", "from = 'key'"]);
    let redacted = |mut letter: Letter| {
        masks.redact(&mut letter);
        (letter.record.value.unwrap(), letter.incomplete)
    };
    assert_eq!(redacted(letter("to a@b.cd", "")), ("to [masked]".into(), Some(Incomplete::Redacted)));
    assert_eq!(redacted(letter("nothing", "")), ("nothing".into(), None));
    let mut unplaced = letter("to a@b.cd", "");
    if let Some(Origin::Kafka(origin)) = &mut unplaced.origin {
        origin.offset = None;
    }
    assert_eq!(redacted(unplaced), ("to a@b.cd".into(), None));
}

#[test]
fn every_masked_field_of_broken_json_is_hidden_where_the_message_quotes_it() {
    let rules = ["from = 'value.name'", "from = 'value.ssn'"];
    for value in [
        r#"{"name":"A B","ssn":"987-65-4321","addr"#,
        r#"{"ssn":"987-65-4321","name":"A B","addr"#,
        r#"{"name":"Smith, A B","ssn":"987-65-4321"#,
        r#"{"name":{"first":"A B","last":"Smith"},"ssn":["x","987-65-4321"],"#,
        r#"{'name': 'A B, Smith', 'ssn': '987-65-4321'}"#,
        r#"{"body":"{\"name\":\"Smith, A B\",\"ssn\":\"987-65-4321\""#,
    ] {
        for rules in [rules, [rules[1], rules[0]]] {
            let mut letter = letter(value, &format!("cannot read {value}"));
            masks(&rules).letter(&mut letter);
            let shown = serde_json::to_string(&letter).unwrap();
            assert!(["A B", "Smith", "4321"].iter().all(|secret| !shown.contains(secret)), "{shown}");
        }
    }
}

#[test]
fn what_json_has_escaped_is_hidden_in_any_case() {
    let by_pattern =
        masks(&["builtin = 'email'", "builtin = 'phone'", "pattern = '杭州|https://shop.example/\\w+'"]);
    for written in [
        r"\u676d\u5dde",
        r"https:\/\/shop.example\/cart",
        r"\u002B4915550100",
        r"ann\u0040shop.example",
        r"m\u00fcller@b\u00fccher.de",
        "jürgen@bücher.de",
    ] {
        assert_eq!(by_pattern.text(&format!(r#"{{"a":"x\n{written}"}}"#)), r#"{"a":"x\n[masked]"}"#);
    }
    let value = r#"{"name":"Müßig","pin":4711,"copy":"M\u00fc\u00dfig","again":4711}"#;
    let mut letter = letter(value, r"MÜSSIG, müßig, M\u00FC\u00DFig, unmüßig");
    masks(&["from = 'value.name'", "from = 'value.pin'"]).letter(&mut letter);
    assert_eq!(letter.failure.message, "[masked], [masked], [masked], unmüßig");
    assert_eq!(
        letter.record.value.unwrap(),
        r#"{"name":"[masked]","pin":"[masked]","copy":"[masked]","again":"[masked]"}"#
    );
}

#[test]
fn a_causes_message_loses_the_words_that_its_letters_hide() {
    let letter = letter(r#"{"name":"Ann Lee 3rd"}"#, "no card for Ann Lee 3rd today");
    assert_eq!(
        masks(&["from = 'value.name'"]).made_of(&letter, "no card for Ann Lee <*> today"),
        "no card for [masked] [masked] <*> today"
    );
}
