//! `restante.toml`, and the flags that go over it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use regex::{Captures, Regex};
use restante_adapters::{Buckets, Clusters, Registry};
use restante_engine::storage::settings::{LargeValues, Mirror, Retention, Storage};
use restante_engine::{Settings, alerts, settings};
use restante_formats::trace::Frames;
use restante_formats::{cause, dialect, label, mask};
use restante_ledger::Location;
use restante_rdkafka::properties::ClientFile;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::cli::Common;
use crate::replay_pipeline::for_replays;
use crate::{Usage, servers};

const DEFAULT_FILE: &str = "restante.toml";

type Properties = BTreeMap<String, String>;

pub(crate) struct Config {
    pub(crate) ledger: Location,
    pub(crate) time_zone: TimeZone,
    pub(crate) clusters: Clusters,
    pub(crate) pipelines: BTreeMap<String, restante_pipeline::Settings>,
    pub(crate) buckets: Buckets,
    pub(crate) settings: Settings,
    pub(crate) web: restante_api::web::settings::Web,
    pub(crate) tokens: Vec<restante_api::web::settings::Token>,
    pub(crate) teams: BTreeMap<String, restante_api::web::settings::Team>,
    /// Each file of client properties that has keys which mean nothing here, with those.
    pub(crate) passed_over: Vec<(PathBuf, Vec<String>)>,
    /// All that it was read from.
    pub(crate) files: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    ledger: Option<String>,
    time_zone: Option<Zone>,
    cluster: BTreeMap<String, Cluster>,
    inbox: BTreeMap<String, restante_adapters::table::Settings>,
    pipeline: restante_pipeline::Tables,
    collect: settings::Collect,
    dialect: BTreeMap<String, dialect::Custom>,
    label: Vec<label::Rule>,
    cause: Vec<cause::Rule>,
    frames: Frames,
    consumer: BTreeMap<String, settings::Consumer>,
    replay: settings::Replay,
    rule: Vec<settings::Rule>,
    alerts: alerts::General,
    alert: Vec<alerts::Rule>,
    channel: BTreeMap<String, alerts::Channel>,
    mask: Vec<mask::Rule>,
    bucket: Buckets,
    large_values: Option<LargeValues>,
    retention: Vec<Retention>,
    mirror: Option<Mirror>,
    schema: Vec<restante_adapters::SchemaFile>,
    public_url: Option<PublicUrl>,
    web: restante_api::web::settings::Web,
    token: Vec<restante_api::web::settings::Token>,
    team: BTreeMap<String, restante_api::web::settings::Team>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cluster {
    brokers: Option<String>,
    /// Java's or kcat's, under `properties`.
    properties_file: Option<PathBuf>,
    #[serde(default)]
    properties: toml::Table,
    schema_registry: Option<restante_adapters::Registry>,
    rabbitmq: Option<String>,
    redis: Option<String>,
    /// The dead-letter queues or streams.
    #[serde(default)]
    queues: Vec<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Zone(TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        restante_ledger::zone::named(&name).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct PublicUrl(String);

impl TryFrom<String> for PublicUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_plain = |url: &url::Url| {
            ["http", "https"].contains(&url.scheme())
                && url.authority().find('@').is_none()
                && url.query().or(url.fragment()).is_none()
                && !url.path().contains("//")
                && url.path().chars().all(|c| c.is_ascii_alphanumeric() || "/._~-".contains(c))
        };
        let url = text.parse().ok().filter(is_plain);
        url.map(|url| Self(url.as_str().trim_end_matches('/').into()))
            .ok_or("public_url must be like https://restante.example.com or https://example.com/restante")
    }
}

impl Config {
    pub(crate) fn load(common: &Common) -> Result<Self, Usage> {
        let path =
            common.config.as_deref().or_else(|| Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists()));
        let mut read = Read::default();
        let mut file = path.map(|path| read.configuration(path)).transpose()?.unwrap_or_default();
        let ledger = common
            .ledger
            .as_deref()
            .or(file.ledger.as_deref())
            .unwrap_or("restante.db")
            .parse()
            .map_err(Usage)?;

        let (mut clusters, mut others, mut registries) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (name, cluster) in std::mem::take(&mut file.cluster) {
            let server =
                servers::of(cluster.rabbitmq.as_deref(), cluster.redis.as_deref(), cluster.queues.clone());
            if let Some(server) = server.map_err(|reason| Usage(format!("[cluster.{name}]: {reason}")))? {
                if cluster.brokers.is_some()
                    || cluster.properties_file.is_some()
                    || !cluster.properties.is_empty()
                {
                    return Err(Usage(format!("[cluster.{name}]: brokers and properties are for Kafka")));
                }
                others.insert(name.clone(), server);
                registries.extend(cluster.schema_registry.map(|registry| (name, Some(registry))));
                continue;
            }
            let (settings, registry) = read.cluster(&name, cluster)?;
            clusters.insert(name.clone(), settings);
            registries.insert(name, registry);
        }
        let mut configured = Clusters { kafka: clusters, others, inboxes: file.inbox };
        configured.check_inboxes().map_err(Usage)?;
        let clusters = &mut configured.kafka;
        let (mut given, given_registry) = read.client_file(common.properties_file.as_deref())?;
        for property in &common.properties {
            let (key, value) = property.split_once('=').ok_or_else(|| Usage("-X takes KEY=VALUE".into()))?;
            given.insert(key.trim().into(), value.trim().into());
        }
        let brokers =
            common.brokers.as_ref().or(given.get("bootstrap.servers").or(given.get("metadata.broker.list")));
        if let Some(brokers) = brokers {
            // A configured cluster's passwords go to its own brokers only.
            clusters.retain(|_, cluster| cluster.brokers == *brokers);
            if clusters.is_empty() {
                clusters.insert("default".into(), restante_rdkafka::Settings::new(brokers));
            }
        }
        clusters.values_mut().for_each(|cluster| cluster.properties.extend(given.clone()));

        let schemas = crate::schemas::gather(common, file.schema, registries, clusters, given_registry)?;

        let mut clusters = configured;
        servers::apply_flags(common, brokers.is_some(), &mut clusters)?;

        let pipelines = file.pipeline.0;
        let own_labels =
            || pipelines.values().flat_map(|one| &one.labels).map(|(name, from)| (&name[..], from));
        let masks = mask::Masks::new(file.mask, &file.label).with_labels(own_labels());
        let described = pipelines
            .iter()
            .map(|(name, one)| (name.clone(), for_replays(name, one, &clusters, &schemas, &masks)));
        let in_file = |reason| Usage(format!("{}: {reason}", path.unwrap_or(Path::new("")).display()));
        let storage =
            Storage::new(&file.bucket, &file.collect.stores, file.large_values, file.retention, file.mirror);
        let settings = Settings {
            storage: storage.map_err(in_file)?,
            pipelines: described.collect(),
            pipeline_clusters: pipelines
                .iter()
                .filter_map(|(name, one)| Some((name.clone(), one.cluster.clone()?)))
                .collect(),
            schemas,
            collect: file.collect,
            pipeline_labels: own_labels().map(|(name, _)| name.into()).collect(),
            masks,
            labels: file.label,
            causes: file.cause,
            frames: file.frames,
            dialects: file.dialect,
            consumers: file.consumer,
            replay: file.replay,
            rules: file.rule,
            alerts: alerts::Alerts::new(
                file.alerts,
                file.channel,
                file.alert,
                file.team.iter().map(|(name, team)| (name.clone(), team.for_alerts())).collect(),
            )
            .map_err(in_file)?,
            public_url: file.public_url.map(|url| url.0),
        };
        Ok(Self {
            ledger,
            time_zone: file.time_zone.map_or(TimeZone::UTC, |zone| zone.0),
            clusters,
            pipelines,
            buckets: file.bucket,
            settings,
            web: file.web,
            tokens: file.token,
            teams: file.team,
            passed_over: read.passed_over,
            files: read.files,
        })
    }
}

/// The files that have been read.
#[derive(Default)]
struct Read {
    files: Vec<PathBuf>,
    passed_over: Vec<(PathBuf, Vec<String>)>,
}

impl Read {
    fn configuration(&mut self, path: &Path) -> Result<File, Usage> {
        let (text, files) = (read_text(path)?, RefCell::new(vec![path.into()]));
        let variable = |name: &str| match name.strip_prefix("file:") {
            Some(secret) => {
                files.borrow_mut().push(secret.into());
                Some(read_text(Path::new(secret)).ok()?.trim_end_matches(['\n', '\r']).into())
            }
            None => std::env::var(name).ok(),
        };
        // The line's number and not its text, which may hold a password.
        let file = parse(&text, &variable).map_err(|(at, reason)| {
            let line = 1 + text.bytes().take(at).filter(|byte| *byte == b'\n').count();
            Usage(format!("{}, line {line}: {reason}", path.display()))
        });
        self.files.extend(files.take());
        file
    }

    fn client_file(&mut self, path: Option<&Path>) -> Result<(Properties, Option<Registry>), Usage> {
        let Some(path) = path else { return Ok(Default::default()) };
        let ClientFile { properties, registry, passed_over, files } =
            ClientFile::read(path).map_err(Usage)?;
        self.files.extend(files);
        self.passed_over.extend((!passed_over.is_empty()).then(|| (path.into(), passed_over)));
        let registry = registry.map(Registry::try_from).transpose();
        Ok((properties, registry.map_err(|reason| Usage(format!("{}: {reason}", path.display())))?))
    }

    fn cluster(
        &mut self,
        name: &str,
        cluster: Cluster,
    ) -> Result<(restante_rdkafka::Settings, Option<Registry>), Usage> {
        let (mut properties, registry) = self.client_file(cluster.properties_file.as_deref())?;
        flatten("", cluster.properties, &mut properties);
        let brokers = cluster.brokers.or_else(|| properties.get("bootstrap.servers").cloned());
        let brokers = brokers.ok_or_else(|| {
            Usage(format!("[cluster.{name}] needs `brokers`, `rabbitmq`, `redis`, or a properties_file with bootstrap.servers"))
        })?;
        Ok((restante_rdkafka::Settings { brokers, properties }, cluster.schema_registry.or(registry)))
    }
}

/// TOML reads `security.protocol = "SSL"`, without quotes around the key, as a table in a table.
fn flatten(prefix: &str, table: toml::Table, properties: &mut Properties) {
    for (key, value) in table {
        let key = format!("{prefix}{key}");
        match value {
            toml::Value::Table(table) => flatten(&format!("{key}."), table, properties),
            toml::Value::String(text) => drop(properties.insert(key, text)),
            other => drop(properties.insert(key, other.to_string())),
        }
    }
}

fn read_text(path: &Path) -> Result<String, Usage> {
    let text = std::fs::read(path).and_then(|bytes| restante_formats::text::read(&bytes));
    text.map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))
}

/// An offset in the file, and what is wrong there.
type Mistake = (usize, String);
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

fn parse(text: &str, variables: Variables<'_>) -> Result<File, Mistake> {
    let mistake =
        |error: toml::de::Error| (error.span().unwrap_or_default().start, error.message().to_owned());
    let mut table = DeTable::parse(text).map_err(mistake)?;
    table.get_mut().iter_mut().try_for_each(|(_, value)| expand(value, variables))?;
    File::deserialize(Deserializer::from(table)).map_err(mistake)
}

/// Replaces `${VAR}` and `${file:PATH}` inside strings that are already parsed, so that a variable's text stays text.
fn expand(value: &mut Spanned<DeValue<'_>>, variables: Variables<'_>) -> Result<(), Mistake> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\$?)\{(\w+|file:[^}]+)\}").expect("the pattern is a constant"));
    let at = value.span().start;
    match value.get_mut() {
        DeValue::Table(table) => table.iter_mut().try_for_each(|(_, value)| expand(value, variables)),
        DeValue::Array(items) => items.iter_mut().try_for_each(|value| expand(value, variables)),
        DeValue::String(text) => {
            let mut unset = None;
            let expanded = REFERENCE.replace_all(text, |found: &Captures<'_>| match &found[1] {
                "$" => found[0][1..].to_owned(),
                _ => variables(&found[2]).unwrap_or_else(|| unset.insert(found[2].to_owned()).clone()),
            });
            *text = expanded.into_owned().into();
            let missing = |name: String| {
                name.strip_prefix("file:").map_or_else(
                    || format!("the environment variable {name} is not set"),
                    |path| format!("{path} cannot be read as text"),
                )
            };
            unset.map_or(Ok(()), |name| Err((at, missing(name))))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    fn variables(name: &str) -> Option<String> {
        (name == "SECRET").then(|| "a\"\nledger = ${SECRET}".into())
    }

    #[test]
    fn a_variable_stays_text_and_keys_need_no_quotes() {
        let text = "[cluster.prod]\nbrokers = '$${SECRET}'\nproperties = { sasl.password = '${SECRET}', 'linger.ms' = 5 }";
        let settings = parse(text, &variables).unwrap().cluster.remove("prod").unwrap();
        let (settings, _) = Read::default().cluster("prod", settings).unwrap();
        assert_eq!(settings.brokers, "${SECRET}");
        assert_eq!(settings.properties["sasl.password"], variables("SECRET").unwrap());
        assert_eq!(settings.properties["linger.ms"], "5");
    }

    /// The blocks of a language in the README and the manual.
    pub(crate) fn examples(language: &str) -> Vec<String> {
        let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
        let manual = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let paths = manual.filter(|path| path.extension().unwrap() == "md").chain([root.join("README.md")]);
        let text = String::from_iter(paths.map(|path| std::fs::read_to_string(path).unwrap()));
        let blocks = text.split("```").skip(1).step_by(2);
        blocks.filter_map(|block| Some(block.strip_prefix(language)?.into())).collect()
    }

    #[test]
    fn the_manuals_examples_are_valid() {
        let mut examples = examples("toml");
        examples.push(include_str!("../../../deploy/restante.toml").into());
        assert!(examples.len() > 3);
        // Telemetry's own tests read the example of its models file.
        for example in examples.iter().filter(|example| !example.starts_with("\n# models.toml")) {
            let example = example
                .replace("\"schemas/", concat!('"', env!("CARGO_MANIFEST_DIR"), "/../../tests/schemas/"));
            assert_eq!(parse(&example, &|_| Some("https://example.test".into())).err(), None, "{example}");
        }
    }
}
