//! The requests of the registry's API.

use std::collections::BTreeMap;

use restante_formats::schema::Definition;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::client::{Client, Failure, LONGEST_ANSWER, too_large};

const MAX_REFERENCES: usize = 200;
/// Records outlive the deletion of their schema's version.
const DELETED: Option<&str> = Some("deleted=true");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    schema: String,
    /// Left out for Avro.
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Version {
    subject: String,
    version: u32,
}

pub(super) fn definition(client: &Client, id: u32) -> Result<Definition, Failure> {
    let (number, what) = (id.to_string(), format!("schema {id}"));
    let Answer { schema, schema_type, references } = client.get(&["schemas", "ids", &number], None, &what)?;
    let (mut due, mut references, mut size) = (references.unwrap_or_default(), BTreeMap::new(), schema.len());
    // The nearest reference of a name counts.
    due.reverse();
    while let Some(Reference { name, subject, version }) = due.pop() {
        if references.contains_key(&name) {
            continue;
        }
        if references.len() == MAX_REFERENCES {
            return Err(Failure::Lacking(format!("{what} has more than {MAX_REFERENCES} references")));
        }
        let path = ["subjects", &subject, "versions", &version.to_string()];
        let answer: Answer =
            client.get(&path, DELETED, &format!("version {version} of {subject}, which {what} needs"))?;
        size += answer.schema.len();
        if size > LONGEST_ANSWER {
            return Err(Failure::Lacking(too_large(&what)));
        }
        references.insert(name, answer.schema);
        due.splice(..0, answer.references.unwrap_or_default());
    }
    let versions = match client.get::<Vec<Version>>(&["schemas", "ids", &number, "versions"], DELETED, &what)
    {
        Ok(versions) => versions.into_iter().map(|one| (one.subject, one.version)).collect(),
        // Not every registry tells, nor to every user, and a record can be read without.
        Err(Failure::Lacking(_) | Failure::Refused(_)) => BTreeMap::new(),
        Err(away) => return Err(away),
    };
    Ok(Definition { id, r#type: schema_type.unwrap_or_else(|| "AVRO".into()), schema, references, versions })
}

pub(super) fn id_of(client: &Client, subject: &str, version: Option<u32>) -> Result<u32, Failure> {
    #[derive(Deserialize)]
    struct Registered {
        id: u32,
    }
    let (version, what) = match version {
        Some(version) => (version.to_string(), format!("version {version} of {subject}")),
        None => ("latest".into(), format!("subject {subject}")),
    };
    client.get(&["subjects", subject, "versions", &version], None, &what).map(|found: Registered| found.id)
}

pub(super) fn subjects(client: &Client) -> Result<usize, Failure> {
    client.get(&["subjects"], None, "list of subjects").map(|names: Vec<IgnoredAny>| names.len())
}
