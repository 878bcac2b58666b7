//! The requests of the registry's API.

use std::collections::BTreeMap;

use restante_formats::schema::{Definition, Name};
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::form_urlencoded::byte_serialize;

use super::client::{Client, Failure, LONGEST_ANSWER, too_large};

const MAX_REFERENCES: usize = 200;
/// Records outlive the deletion of their schema's version.
const DELETED: Option<&str> = Some("deleted=true");

/// A schema's name, and the subject in whose context it is meant.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key(pub(super) Name, pub(super) Option<String>);

impl From<u32> for Key {
    fn from(id: u32) -> Self {
        Self(Name::Id(id), None)
    }
}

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

/// `usual` is the record's subject, for a registry that gives an id only with one.
pub(super) fn definition(
    client: &Client,
    Key(name, subject): &Key,
    usual: Option<&str>,
) -> Result<Definition, Failure> {
    let (id, kind, number) = match *name {
        Name::Id(id) => (id, "ids", id.to_string()),
        Name::Guid(guid) => (0, "guids", guid.to_string()),
        Name::GlobalId(id) => return by_global_id(client, id),
    };
    let what = format!("schema {number}");
    let of_subject = |subject: &str| {
        format!("subject={}", String::from_iter(byte_serialize(in_context(client, subject).as_bytes())))
    };
    let mut query = subject.as_deref().or(client.context.as_ref().map(|_| "")).map(of_subject);
    let mut answer = client.get(&["schemas", kind, &number], query.as_deref(), &what);
    if let (Err(Failure::Refused(_) | Failure::Lacking(_)), Some(usual), "ids") = (&answer, usual, kind) {
        query = Some(of_subject(usual));
        answer = client.get(&["schemas", kind, &number], query.as_deref(), &what).or(answer);
    }
    let Answer { schema, schema_type, references } =
        answer.map_err(|failure| if id == 0 { for_good(failure) } else { failure })?;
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
        let path = ["subjects", &in_context(client, &subject), "versions", &version.to_string()];
        let answer: Answer =
            client.get(&path, DELETED, &format!("version {version} of {subject}, which {what} needs"))?;
        size += answer.schema.len();
        if size > LONGEST_ANSWER {
            return Err(Failure::Lacking(too_large(&what)));
        }
        references.insert(name, answer.schema);
        due.splice(..0, answer.references.unwrap_or_default());
    }
    let query = ["deleted=true".into()].into_iter().chain(query).collect::<Vec<String>>().join("&");
    let versions = if id == 0 {
        Ok(Vec::new())
    } else {
        client.get::<Vec<Version>>(&["schemas", "ids", &number, "versions"], Some(&query), &what)
    };
    let versions = match versions {
        Ok(versions) => {
            versions.into_iter().map(|one| (without_context(&one.subject).into(), one.version)).collect()
        }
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
    client
        .get(&["subjects", &in_context(client, subject), "versions", &version], None, &what)
        .map(|found: Registered| found.id)
}

pub(super) fn subjects(client: &Client) -> Result<usize, Failure> {
    client.get(&["subjects"], None, "list of subjects").map(|names: Vec<IgnoredAny>| names.len())
}

/// A letter can wait for one id, but for a schema that has none only until the registry is back.
fn for_good(failure: Failure) -> Failure {
    if let Failure::Refused(reason) = failure { Failure::Lacking(reason) } else { failure }
}

/// Apicurio gives the bare text, with its references put in.
fn by_global_id(client: &Client, id: u64) -> Result<Definition, Failure> {
    let (what, text) =
        (format!("schema of global id {id}"), |body: &[u8]| String::from_utf8(body.into()).ok());
    let url = client.apicurio().ok_or_else(|| Failure::Lacking(format!("only Apicurio has a {what}")))?;
    let schema = client
        .get_at(url, &["ids", "globalIds", &id.to_string()], Some("dereference=true"), &what, text)
        .map_err(for_good)?;
    let r#type = match serde_json::from_str::<serde_json::Value>(&schema) {
        Ok(json) if json.get("$schema").or(json.get("properties")).is_some() || json["type"] == "object" => {
            "JSON"
        }
        Ok(_) => "AVRO",
        Err(_) => "PROTOBUF",
    };
    Ok(Definition {
        id: 0,
        r#type: r#type.into(),
        schema,
        references: BTreeMap::new(),
        versions: BTreeMap::new(),
    })
}

fn in_context(client: &Client, subject: &str) -> String {
    client
        .context
        .as_ref()
        .filter(|_| !subject.starts_with(":."))
        .map_or_else(|| subject.into(), |context| format!(":{context}:{subject}"))
}

fn without_context(subject: &str) -> &str {
    subject.strip_prefix(":.").and_then(|rest| rest.split_once(':')).map_or(subject, |(_, subject)| subject)
}
