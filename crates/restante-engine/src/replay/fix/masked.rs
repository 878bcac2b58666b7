//! From a record that was fixed in its masked form back to a whole one.

use restante_core::{Bytes, Record};
use restante_formats::mask;

/// Nothing if the fix has touched what is hidden.
pub(super) fn restore(whole: &Record, shown: &Record, mut changed: Record) -> Option<Record> {
    let part = |whole: &Option<Bytes>, shown: &Option<Bytes>, changed: &mut Option<Bytes>| {
        if whole != shown {
            *changed = Some(mask::restore(whole.as_ref()?, shown.as_ref()?, changed.as_ref()?)?.into());
        }
        Some(())
    };
    part(&whole.key, &shown.key, &mut changed.key)?;
    part(&whole.value, &shown.value, &mut changed.value)?;
    for (whole, shown) in whole.headers.iter().zip(&shown.headers).filter(|(whole, shown)| whole != shown) {
        changed.headers.iter_mut().find(|header| *header == shown)?.clone_from(whole);
    }
    Some(changed)
}
