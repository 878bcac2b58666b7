//! A registry as CSV, the way that spreadsheets save it.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{Device, Devices};

const COLUMNS: [&str; 4] = ["device_id", "model", "firmware", "status"];
const SEPARATORS: [u8; 4] = *b",;\t|";
/// Of a title, comments and `sep=,`.
const MOST_ABOVE: usize = 50;

/// A line's number, and what is wrong there.
type Mistake = (usize, String);

pub(super) fn read(text: &str) -> Result<Devices, Mistake> {
    let (separator, above, width, columns) = SEPARATORS
        .into_iter()
        .find_map(|separator| {
            let mut first = rows(text, separator).take(MOST_ABOVE).enumerate();
            first.find_map(|(above, header)| Some((separator, above, header.len(), columns(&header)?)))
        })
        .ok_or_else(|| {
            (1, format!("the header must name each of the columns {} once", COLUMNS.join(", ")))
        })?;
    let mut devices = Devices::new();
    for row in rows(text, separator).skip(above + 1) {
        let mistake = |reason: String| (line(text, &row), reason);
        // A quote that is never closed takes in the rows after it.
        if row.iter().any(|field| field.lines().skip(1).any(|line| is_row(line, separator, width))) {
            return Err(mistake("a quote is not closed".into()));
        }
        let is_too_wide = row.iter().skip(width).any(|field| !field.is_empty());
        let [Some(id), Some(model), Some(firmware), Some(status)] =
            columns.map(|at| row.get(at).filter(|_| !is_too_wide))
        else {
            return Err(mistake(format!("it has {} fields, and the header has {width}", row.len())));
        };
        if id.is_empty() || model.is_empty() {
            return Err(mistake("a device needs a device_id and a model".into()));
        }
        let device = Device::new(model, firmware, status);
        if devices.insert(id.into(), device.clone()).is_some_and(|earlier| earlier != device) {
            return Err(mistake(format!("the device {id:?} is listed again, and differently")));
        }
    }
    Ok(devices)
}

/// Those that are not blank.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    // Reading text of any width from memory cannot fail.
    let rows = builder.from_reader(text.as_bytes()).into_records().flatten();
    rows.filter(|row| row.iter().any(|field| !field.is_empty()))
}

/// Where each of [`COLUMNS`] is. `Device ID` names the first as well.
fn columns(header: &StringRecord) -> Option<[usize; 4]> {
    let names = Vec::from_iter(header.iter().map(|name| name.to_lowercase().replace([' ', '-'], "_")));
    let only = |column: &str| {
        let first = names.iter().position(|name| name == column);
        first.filter(|_| first == names.iter().rposition(|name| name == column))
    };
    COLUMNS.into_iter().map(only).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn is_row(line: &str, separator: u8, width: usize) -> bool {
    line.bytes().filter(|byte| *byte == separator).count() + 1 >= width
}

/// The reader's own count is where it began to look, before any blank lines and the rest of a CRLF.
fn line(text: &str, row: &StringRecord) -> usize {
    let from = row.position().map_or(0, |position| position.byte() as usize);
    let rest = text.get(from..).unwrap_or_default().trim_start_matches(['\r', '\n']);
    1 + text[..text.len() - rest.len()].replace("\r\n", "\n").matches(['\r', '\n']).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spreadsheets_ways_give_the_same_devices() {
        let expected = Devices::from([
            ("d-1".into(), Device::new("th-200", "1.10", "active")),
            ("007".into(), Device::new("th-100", "", "disabled")),
        ]);
        for text in [
            "device_id,model,firmware,status\nd-1,th-200,1.10,active\n007,th-100,,disabled",
            "\r\nStatus; Device ID;Note;Model;Firmware\r\nactive;\"d-1\";\"a\nb\";th-200;1.10;\r\n;;;;\r\ndisabled; 007 ;;th-100;\r\n",
            "sep=,\r\n# Exported: 2026-12-29\r\nThe fleet,,,\r\n\r\ndevice_id,model,firmware,status\r\nd-1,th-200,1.10,active\r\n007,th-100,,disabled",
            "device_id\tmodel\tfirmware\tstatus\tnote\rd-1\tth-200\t1.10\tactive\r007\tth-100\t\tdisabled\tx\r",
        ] {
            assert_eq!(read(text).as_ref(), Ok(&expected), "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let header = "device_id,model,firmware,status\r\nd-1,m,1,active\r\n\r\n";
        for (text, line, reason) in [
            (String::new(), 1, "must name"),
            ("device_id,model,firmware,state\n".into(), 1, "must name"),
            (format!("{header}d-2,m,1\r\n"), 4, "has 3 fields"),
            (format!("{header}d-2,m,1,2,active\r\n"), 4, "has 5 fields"),
            (format!("{header}d-2,m,1,\"active\r\nd-3,m,1,active\r\n"), 4, "not closed"),
            (format!("{header}d-1,m,1,disabled\r\n"), 4, "listed again"),
            (format!("{header},m,1,active\r\n"), 4, "needs a device_id"),
        ] {
            let mistake = read(&text).unwrap_err();
            assert!(mistake.0 == line && mistake.1.contains(reason), "{text}: {mistake:?}");
        }
    }
}
