//! Dead letters in a Redis stream. There is no convention, so only names that can mean nothing else are read.

use super::custom::time;
use super::headers::{decimal, text};
use super::{Found, Reading};

pub(super) fn read(found: &Found<'_>) -> Option<Reading> {
    let (mut reading, mut r#type, mut message) = (Reading::new("redis", 0), None, None);
    for (index, header) in found.record.headers.iter().enumerate() {
        let Some(value) = header.value.as_deref() else { continue };
        let name = Vec::from_iter(
            header.name.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase),
        );
        let failure = &mut reading.letter.failure;
        match &name[..] {
            b"error" | b"errormessage" | b"lasterror" | b"exceptionmessage" | b"failedreason"
            | b"dlqreason" => message = Some(text(value)),
            b"errortype" | b"errorclass" | b"exceptiontype" => r#type = Some(text(value)),
            b"stacktrace" | b"traceback" | b"errorstack" | b"exceptionstack" => {
                failure.trace = Some(text(value))
            }
            b"originalstream" | b"sourcestream" => reading.origin.topic = Some(text(value)),
            b"consumergroup" | b"originalgroup" | b"sourcegroup" => reading.origin.group = Some(text(value)),
            b"deliverycount" => failure.attempts = decimal(value),
            b"failedat" => failure.failed_at = time(&text(value)),
            b"originalid" | b"originalmessageid" => {}
            _ => continue,
        }
        reading.own.push(index);
    }
    reading.set_error(r#type, message);
    (!reading.own.is_empty()).then_some(reading)
}
