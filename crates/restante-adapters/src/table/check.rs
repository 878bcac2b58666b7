//! What `restante check` says of a table.

use restante_core::Letter;
use restante_formats::dialect::row::{self, Source};

use super::connection::{Connection, Row};
use super::reader::{Mapping, Reader, Twins};
use super::site::{Site, UNORDERED};
use crate::{Finding, Level, Result};

/// With its first row.
fn open(site: &Site, connection: &mut dyn Connection) -> Result<Option<(Reader, Option<Row>)>> {
    let Some(layout) = site.layout(connection)? else { return Ok(None) };
    let kind = site.origin.as_ref().map(|broker| broker.kind()).unwrap_or_default();
    let mapping = Mapping::new(site.settings.fields.clone(), &layout, Source { kind, id: None });
    site.reader(connection, layout, (&mapping, &[]), 0).map(Some)
}

pub(super) fn first_letter(site: &Site) -> Option<Letter> {
    let (reader, first) = open(site, &mut *site.connect().ok()?).ok()??;
    Some(row::finish(reader.read(&first?, &mut Twins::new()).letter))
}

pub(super) fn findings(site: &Site) -> Vec<Finding> {
    let all = all(site).unwrap_or_else(|error| vec![(Level::Error, error.to_string())]);
    let subject = format!("inbox {}", site.name);
    all.into_iter().map(|(level, message)| Finding::new(level, &subject, message)).collect()
}

fn all(site: &Site) -> Result<Vec<(Level, String)>> {
    let (mut connection, table) = (site.connect()?, site.shown());
    let Some((reader, first)) = open(site, &mut *connection)? else {
        return Ok(vec![match site.settings.fields {
            Some(_) => {
                (Level::Warning, format!("{table} is missing or empty, so its fields cannot be checked"))
            }
            None => (Level::Ok, format!("{table} is made with a pipeline's first letter")),
        }]);
    };
    let order = &reader.layout.order_column;
    let mut all = vec![(
        Level::Ok,
        format!("{table} can be read{}", if first.is_none() { ", and has no row" } else { "" }),
    )];
    match connection.is_indexed(&reader.layout)? {
        Some(true) => {}
        Some(false) => {
            all.push((Level::Warning, format!("`{order}` has no index, so each look reads the whole table")))
        }
        None => all.push((
            Level::Warning,
            format!("the server does not say whether `{order}` has an index, which each look needs"),
        )),
    }
    if connection.has_unordered(&reader.layout)? {
        all.push((Level::Error, format!("it {UNORDERED}")));
    }
    for fact in first.iter().flat_map(|row| reader.absent(row)) {
        let (key, path): (&str, _) =
            (fact.into(), site.settings.fields.as_ref().and_then(|fields| fields.get(&fact)));
        let level = if fact == row::Fact::Value { Level::Error } else { Level::Warning };
        all.extend(path.map(|path| (level, format!("its first row has no `{path}`, which `{key}` names"))));
    }
    Ok(all)
}
