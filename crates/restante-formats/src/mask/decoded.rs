//! Masking decoded keys and values. Their bytes hold the same in a form that no rule can see, so they are hidden
//! whole once anything is.

use restante_core::{Bytes, Decoding, Letter};

use super::rule::Part;
use super::{MASKED, Secrets, path};
use crate::Selector;

/// The key's and the value's, each with its bytes.
fn parts(letter: &mut Letter) -> [Option<(&mut Decoding, &mut Option<Bytes>)>; 2] {
    let Letter { decoded: Some(decoded), record, .. } = letter else { return [None, None] };
    [decoded.key.as_mut().zip(Some(&mut record.key)), decoded.value.as_mut().zip(Some(&mut record.value))]
}

fn replace(
    (decoding, bytes): (&mut Decoding, &mut Option<Bytes>),
    hide: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
) {
    if let Some(new) = decoding.json.as_ref().and_then(|json| hide(json.as_bytes())) {
        decoding.json = Some(String::from_utf8_lossy(&new).into_owned());
        *bytes = Some(MASKED.into());
    }
}

pub(super) fn hide_part(part: &Part, letter: &mut Letter, secrets: &mut Secrets) {
    let ((Part::Record(Selector::Key(path)), [Some(found), _])
    | (Part::Record(Selector::Value(path)), [_, Some(found)])) = (part, parts(letter))
    else {
        return;
    };
    if path.is_empty() {
        secrets.extend(found.0.text().map(|text| text.as_bytes().into()));
    }
    replace(found, |json| path::hide(json, path, secrets));
}

pub(super) fn hide_text(letter: &mut Letter, hide: impl Fn(&[u8]) -> Option<Vec<u8>>) {
    parts(letter).into_iter().flatten().for_each(|part| replace(part, &hide));
}

/// What waits for its schema cannot be searched for what must not be stored, so none of it is.
pub(super) fn give_up_waiting(letter: &mut Letter) {
    for (decoding, bytes) in parts(letter).into_iter().flatten().filter(|(decoding, _)| decoding.waiting) {
        (decoding.waiting, *bytes) = (false, Some(MASKED.into()));
        decoding.error = Some("it was redacted whole, since its schema could not be had in time".into());
    }
}
