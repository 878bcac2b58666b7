//! The input is the body of an OTLP request, in JSON or in Protobuf.

use restante_pipeline::Probe;
use serde_json::value::RawValue;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let json = br#"{"resourceLogs":[{"resource":{"attributes":[{"key":"a","value":{"bytesValue":"/w=="}}]},"scopeLogs":[{"scope":{"name":"s"},
        "logRecords":[{"timeUnixNano":"1798185600000000000","severityNumber":17,"traceId":"5B8EFFF798038103D269B633813FC60C",
        "body":{"kvlistValue":{"values":[{"key":"n","value":{"arrayValue":{"values":[{"intValue":"7"},{"doubleValue":"NaN"}]}}}]}}}]}]}]}"#;
    let field = |tag: u8, inner: &[u8]| [&[tag << 3 | 2, inner.len() as u8], inner].concat();
    let attribute = field(6, &[field(1, b"n"), field(2, b"\x18\x07")].concat());
    let record = [
        &b"\x09\0\0\0\0\0\0\xf4\x18\x10\x09"[..],
        &field(5, &field(1, b"paid")),
        &attribute,
        &field(9, &[7; 16]),
    ]
    .concat();
    vec![json.into(), field(1, &field(2, &[field(1, &field(1, b"s")), field(2, &record)].concat()))]
}

pub(crate) fn check(input: &[u8]) {
    let read = [true, false].map(|is_json| Probe::otlp(input, is_json));
    assert!(
        read.iter().flatten().any(|lines| !lines.is_empty()) || !seeds().iter().any(|seed| seed == input)
    );
    for line in read.iter().flatten().flat_map(|lines| lines.split_inclusive(|byte| *byte == b'\n')) {
        assert!(serde_json::from_slice::<&RawValue>(line).unwrap().get().starts_with('{'));
    }
}
