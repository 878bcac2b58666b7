//! The input is a log file, after one byte that chooses how it is read.

use std::sync::LazyLock;

use restante_pipeline::{Found, Probe};
use serde_json::{Value, json};

const LIMIT: usize = 200;

/// Each pipeline, with a file that suits it.
fn pipelines() -> [(Value, &'static [u8]); 15] {
    [
        (json!({"parse": "json"}), b"[\n  {\n    \"a\": [\"]\\\"\", {}]\n  },\n  [1], \"b\", 2\n]\n[{\"n\":1},{\"n\":2}]"),
        (json!({"parse": "json"}), b"\xff\xfe[\0{\0\"\0\x22\x5c\"\0:\0 \x001\0}\0,\0{\0}\0]\0"),
        (json!({"parse": "csv"}), b"# Exported\nA title,\n\nid,user\n1,Ann\n2,Li\n"),
        (json!({"parse": "csv"}), b"#Version: 1.0\r\n#Fields: date s-ip\r\n2026-12-29 -\r\n#Fields: a\r\n1\r\n"),
        (
            json!({"parse": "nginx:$host$uri [$time_local] \"$request\" $status $upstream_addr"}),
            b"shop/a [25/Dec/2026:20:26:06 +0000] \"GET /a HTTP/1.1\" 200 10.0.0.1:80, 10.0.0.2:80\n",
        ),
        (
            json!({"parse": ["grok:%{WORD:[a][b]} %{NOTSPACE:[a][n]:int} %{NOTSPACE:[a][n]:float}", "grok:%{WORD:is:boolean}"]}),
            b"GET +007.5 -.5e3\ntrue\n",
        ),
        (json!({"parse": "json"}), b"\xef\xbb\xbf{\"n\":1}\r\n\r\n[\"\xe8\xae\xa2\"]\n{\"cut\":\n2"),
        (json!({"parse": "csv"}), b"sep=;\na;b\n1;\"x\ny\"\n;\n2;\"open\n3;z\r\n4;\"w\"\"\"\n5"),
        (json!({"parse": "logfmt"}), b"at=warn msg=\"a \\\"b\\\"\" flag at=2\nno pair\n"),
        (json!({"parse": "text", "multiline": r"^\d"}), b"x\n1 a\n at b\r\n\n at c\n\n2 d"),
        (json!({"parse": "text", "encoding": "utf-16le"}), b"\xff\xfe\x0a\x4e\0\x0a\r\0\n\0b\0\n\0c\0"),
        (
            json!({"parse": "cri"}),
            b"2026-12-25T20:26:06Z stdout P a\xe8\n2026-12-25T20:26:06Z stderr F x\n2026-12-25T20:26:06Z stdout F \xae\xa2\n\
              {\"log\":\"c\\n\",\"stream\":\"stderr\",\"time\":\"2026-12-25T20:26:06Z\"}\n",
        ),
        (
            json!({"parse": "cri", "multiline": r"^\d"}),
            b"2026-12-25T20:26:06Z stdout F 1\n2026-12-25T20:26:06Z stdout F  at\n2026-12-25T20:26:06Z stderr P 2\n",
        ),
        (
            json!({"parse": "nginx"}),
            b"shop:443 10.0.0.7, 10.0.0.8 - ann [25/Dec/2026:20:26:06 +0000] \"GET /a?b HTTP/1.1\" 200 17 \"-\" \"curl/8\"\n\
              2026/12/25 20:26:06 [error] 7#7: *1 no upstream, client: 10.0.0.7\n",
        ),
        (
            json!({"parse": "syslog"}),
            b"<34>1 2026-12-25T20:26:06Z web-1 su 7 ID47 [a b=\"c\\]\"] failed\n<13>Dec 25 20:26:06 web-1 cron[7]: ran\n\
              Mar  2 10:00:01 scaled[412]: back\nMar  2 10:00:01 mac Google Chrome[7]: up\n",
        ),
    ]
}

static PROBES: LazyLock<Vec<(Probe, bool)>> = LazyLock::new(|| {
    let probe = |(mut settings, _): (Value, _)| {
        settings["max_record"] = LIMIT.into();
        let has_a_record_a_line =
            ["json", "logfmt", "nginx", "syslog"].iter().any(|name| settings["parse"] == *name);
        (Probe::new(&serde_json::from_value(settings).unwrap()).unwrap(), has_a_record_a_line)
    };
    pipelines().map(probe).into()
});

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let files = (0..).zip(pipelines());
    files
        .flat_map(|(choice, (_, file))| [1, 8].map(|times| [vec![choice], file.repeat(times)].concat()))
        .collect()
}

pub(crate) fn check(input: &[u8]) {
    let Some((choice, file)) = input.split_first() else { return };
    let (probe, has_a_record_a_line) = &PROBES[usize::from(*choice) % PROBES.len()];
    // Such a start can make it UTF-16, or a JSON document.
    let marks = file.chunks(3).take_while(|mark| *mark == "\u{feff}".as_bytes()).count();
    let start = file[3 * marks..].trim_ascii_start();
    let has_lines = !matches!(
        start,
        [0xff | 0xfe | b'[' | b'/' | b'#' | b'`', ..] | [b'{', b' ' | b'\t' | b'\r' | b'\n' | 0x0c, ..]
    );
    let has_a_record_a_line = &(*has_a_record_a_line && has_lines);
    // A file is refused whole by what its first read shows.
    let Ok(found) = probe.split(file, usize::MAX) else { return };
    let places = |found: &[Found]| {
        // Of a record past the limit, a few bytes more or less may be kept.
        Vec::from_iter(
            found.iter().map(|one| (one.line, one.offset, one.is_whole.then(|| one.record.clone()))),
        )
    };
    let ways = [(1, false), (7, false), (7, true)];
    for in_pieces in
        ways.into_iter().filter_map(|(size, restarts)| probe.split_resuming(file, size, restarts).ok())
    {
        assert_eq!(places(&in_pieces), places(&found));
    }
    assert!(found.is_sorted_by(
        |before, after| before.offset < after.offset && before.line + u64::from(has_lines) <= after.line
    ));
    for Found { offset, record, .. } in found.iter().filter(|one| one.is_whole) {
        let bytes = record.value.as_ref().unwrap();
        // As UTF-8, a character of UTF-16 can take three bytes.
        assert!(bytes.len() <= if has_lines { LIMIT } else { 2 * LIMIT });
        assert!(!has_a_record_a_line || file[*offset as usize..].starts_with(bytes));
        if let Some(json) = probe.staged(record) {
            serde_json::from_slice::<&serde_json::value::RawValue>(&json).unwrap();
        }
    }
    if *has_a_record_a_line {
        let lines = file.split(|byte| *byte == b'\n');
        for (number, _) in (1..).zip(lines).filter(|(_, line)| line.iter().any(u8::is_ascii_graphic)) {
            assert!(found.iter().any(|one| one.line == number), "line {number} is lost");
        }
    }
}
