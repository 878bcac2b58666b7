use fastrand::Rng;

use crate::Target;

/// What tends to end a token, a character or a number's range.
#[rustfmt::skip]
const SPLINTERS: &[&[u8]] = &[
    b"\0", b"\n", b"\r", b"\r\n", b"\t", b" ", b"\"", b"\\", b":", b",", b"*", b"%", b"-", b"..", b"[", b"{", b"}", b"\x1f",
    b"\xff", b"\xe8\xae", b"\xef\xbb\xbf", "订".as_bytes(), b"\\u0000", b"\\ud800", b"null", b"99999999999999999999",
];

fn damage(random: &mut Rng, input: &mut Vec<u8>, other: &[u8]) {
    let mut span = |length: usize| {
        let start = random.usize(..=length);
        let longest = random.choice([0, 1, 4, 40, length]).unwrap();
        start..length.min(start + random.usize(..=longest))
    };
    let (gone, copied) = (span(input.len()), span(other.len()));
    let (byte, splinter) = ([random.u8(..)], *random.choice(SPLINTERS).unwrap());
    let new = random.choice([&[][..], &byte, splinter, splinter, &other[copied]]).unwrap();
    input.splice(gone, new.iter().copied());
}

fn survives_damage(name: &str, inputs: usize) {
    let (target, mut random) = (Target::named(name), Rng::with_seed(12));
    let seeds = (target.seeds)();
    seeds.iter().for_each(|seed| (target.check)(seed));
    for _ in 0..inputs {
        let [input, other] = [(); 2].map(|()| random.choice(&seeds).unwrap());
        let mut input = input.clone();
        (0..random.usize(1..5)).for_each(|_| damage(&mut random, &mut input, other));
        let outcome = std::panic::catch_unwind(|| (target.check)(&input));
        assert!(outcome.is_ok(), "{}", input.escape_ascii());
    }
}

#[test]
fn a_dialect_loses_nothing_of_any_record() {
    survives_damage("dialects", 2000);
}

#[test]
fn any_trace_has_a_bounded_chain_and_searchable_lines() {
    survives_damage("traces", 2000);
}

#[test]
fn any_query_is_refused_or_counts_what_it_lists() {
    survives_damage("queries", 3000);
}

#[test]
fn each_line_of_a_letter_file_is_refused_or_kept_whole() {
    survives_damage("letters", 500);
}

#[test]
fn a_files_records_do_not_depend_on_how_it_is_read() {
    survives_damage("lines", 3000);
}

#[test]
fn any_record_or_schema_is_refused_or_survives_its_codec() {
    survives_damage("codecs", 5000);
}

#[test]
fn any_otlp_request_is_refused_or_gives_an_object_on_each_line() {
    survives_damage("otlp", 3000);
}

#[test]
fn any_amqp_properties_are_kept_and_written_back() {
    survives_damage("amqp", 3000);
}
