use std::io::{BufRead, Read};

use restante_core::Letter;
use restante_ledger::{Action, Entry, Packer, Stored};

use crate::collect::is_full;
use crate::storage::unarchive;
use crate::{Error, Office, Result};

const MAX_LINE: u64 = 128 << 20;
pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

impl Office {
    /// Stores letters from JSON Lines. A line that is not a letter goes to `refuse` with its number, and the
    /// others are stored all the same; importing the mended file again doubles nothing.
    pub fn import(
        &self,
        input: impl BufRead,
        name: &str,
        actor: &str,
        refuse: impl FnMut(u64, String),
    ) -> Result<Stored> {
        let stored =
            self.take_lines(input, refuse, unarchive, |entries| self.ledger.arrivals().import(entries))?;
        self.ledger.audit().record(&Action::new(actor, "import", name), Some(stored.new))?;
        Ok(stored)
    }

    pub(crate) fn take_lines(
        &self,
        mut input: impl BufRead,
        mut refuse: impl FnMut(u64, String),
        prepare: impl Fn(&mut Letter),
        store: impl Fn(&[Entry]) -> restante_ledger::Result<Stored>,
    ) -> Result<Stored> {
        let (mut packer, mut stored) = (Packer::default(), Stored::default());
        let (mut batch, mut weight, mut line) = (Vec::<Entry>::new(), 0, Vec::new());
        for number in 1.. {
            line.clear();
            if input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            if number == 1 && (line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff")) {
                return Err(Error::Failed("it is UTF-16; save it as UTF-8".into()));
            }
            let parsed = if line.len() as u64 == MAX_LINE && !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
                Err(format!("it is longer than {} MiB", MAX_LINE >> 20))
            } else {
                parse(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line))
            };
            match parsed {
                Ok(None) => {}
                Ok(Some(mut letter)) => {
                    prepare(&mut letter);
                    let entry = self.admit(&mut packer, letter)?;
                    weight += entry.weight();
                    batch.push(entry);
                }
                Err(reason) => refuse(number, reason),
            }
            if is_full(batch.len(), weight) {
                stored += store(&std::mem::take(&mut batch))?;
                weight = 0;
            }
        }
        stored += store(&batch)?;
        Ok(stored)
    }
}

fn parse(line: &[u8]) -> Result<Option<Letter>, String> {
    let line = str::from_utf8(line).map_err(|_| "it is not UTF-8")?.trim();
    if line.is_empty() {
        return Ok(None);
    }
    if !line.starts_with('{') || !line.ends_with('}') {
        return Err("it is not one whole JSON object; the file must have one letter on each line".into());
    }
    serde_json::from_str(line)
        .map(Some)
        .map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
}
