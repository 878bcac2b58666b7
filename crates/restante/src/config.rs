//! `restante.toml`, and the flags that go over it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use restante_adapters::Buckets;
use restante_engine::storage::settings::{LargeValues, Mirror, Retention, Storage};
use restante_engine::{Settings, alerts, settings};
use restante_formats::trace::Frames;
use restante_formats::{cause, dialect, label, mask};
use restante_ledger::Location;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::Usage;
use crate::cli::Common;
use crate::replay_pipeline::for_replays;

const DEFAULT_FILE: &str = "restante.toml";

type Properties = BTreeMap<String, String>;

pub(crate) struct Config {
    pub(crate) ledger: Location,
    pub(crate) clusters: BTreeMap<String, restante_rdkafka::Settings>,
    pub(crate) pipelines: BTreeMap<String, restante_pipeline::Settings>,
    pub(crate) buckets: Buckets,
    pub(crate) settings: Settings,
    pub(crate) web: restante_api::web::settings::Web,
    pub(crate) tokens: Vec<restante_api::web::settings::Token>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    ledger: Option<String>,
    cluster: BTreeMap<String, Cluster>,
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
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cluster {
    brokers: String,
    #[serde(default)]
    properties: toml::Table,
    schema_registry: Option<restante_adapters::Registry>,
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
        let mut file = path.map(read).transpose()?.unwrap_or_default();
        let ledger = common
            .ledger
            .as_deref()
            .or(file.ledger.as_deref())
            .unwrap_or("restante.db")
            .parse()
            .map_err(Usage)?;

        let registries =
            file.cluster.iter_mut().map(|(name, one)| (name.clone(), one.schema_registry.take())).collect();
        let mut clusters: BTreeMap<_, _> =
            file.cluster.into_iter().map(|(name, cluster)| (name, cluster.settings())).collect();
        let given = client_properties(common)?;
        if let Some(brokers) = common.brokers.as_ref().or(given.get("bootstrap.servers")) {
            // A configured cluster's passwords go to its own brokers only.
            clusters.retain(|_, cluster| cluster.brokers == *brokers);
            if clusters.is_empty() {
                clusters.insert("default".into(), restante_rdkafka::Settings::new(brokers));
            }
        }
        clusters.values_mut().for_each(|cluster| cluster.properties.extend(given.clone()));

        let schemas = crate::schemas::gather(common, file.schema, registries, &clusters)?;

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
            alerts: alerts::Alerts::new(file.alerts, file.channel, file.alert).map_err(in_file)?,
            public_url: file.public_url.map(|url| url.0),
        };
        Ok(Self {
            ledger,
            clusters,
            pipelines,
            buckets: file.bucket,
            settings,
            web: file.web,
            tokens: file.token,
        })
    }
}

impl Cluster {
    fn settings(self) -> restante_rdkafka::Settings {
        let mut settings = restante_rdkafka::Settings::new(self.brokers);
        flatten("", self.properties, &mut settings.properties);
        settings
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
    let text = std::fs::read_to_string(path)
        .map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn read(path: &Path) -> Result<File, Usage> {
    let text = read_text(path)?;
    // The line's number and not its text, which may hold a password.
    parse(&text, &|name| std::env::var(name).ok()).map_err(|(at, reason)| {
        let line = 1 + text.bytes().take(at).filter(|byte| *byte == b'\n').count();
        Usage(format!("{}, line {line}: {reason}", path.display()))
    })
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

/// Replaces `${VAR}` inside strings that are already parsed, so that a variable's text stays text.
fn expand(value: &mut Spanned<DeValue<'_>>, variables: Variables<'_>) -> Result<(), Mistake> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\$?)\{(\w+)\}").expect("the pattern is a constant"));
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
            unset.map_or(Ok(()), |name| Err((at, format!("the environment variable {name} is not set"))))
        }
        _ => Ok(()),
    }
}

/// Those of `-F`, then those of `-X`.
fn client_properties(common: &Common) -> Result<Properties, Usage> {
    let pair = |text: &str| {
        text.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
    };
    let mut properties = Properties::new();
    if let Some(path) = &common.properties_file {
        for (number, line) in
            (1..).zip(read_text(path)?.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim))
        {
            if !line.is_empty() && !line.starts_with(['#', '!']) {
                let refusal = || Usage(format!("{}, line {number}: expected KEY=VALUE", path.display()));
                properties.extend([pair(line).ok_or_else(refusal)?]);
            }
        }
    }
    for property in &common.properties {
        properties.extend([pair(property).ok_or_else(|| Usage("-X takes KEY=VALUE".into()))?]);
    }
    Ok(properties)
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
        let settings = parse(text, &variables).unwrap().cluster.remove("prod").unwrap().settings();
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
