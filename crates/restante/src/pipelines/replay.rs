//! Where the flags of `replay` send the letters.

use std::path::Path;

use restante_core::BrokerKind;
use restante_engine::replay::Plan;
use restante_engine::{Engine, Result, settings};
use restante_pipeline::{Queue, Sink};

use super::Handling;
use crate::config::Config;
use crate::replay_pipeline::for_replays;
use crate::{Usage, output};

/// Where the flags of `replay` send the letters.
pub(crate) struct Target {
    pub(crate) name: Option<String>,
    pub(crate) to: Option<Sink>,
    pub(crate) handling: Handling,
}

impl Target {
    /// The topic, queue or stream that `--to` names.
    pub(crate) fn broker(&self) -> Option<settings::Sink> {
        match self.to.clone()? {
            Sink::Kafka(topic) => Some(settings::Sink { kind: BrokerKind::Kafka, topic }),
            Sink::Queue(Queue { kind, name }) => Some(settings::Sink { kind, topic: name }),
            _ => None,
        }
    }

    /// The plan, with its target. A pipeline that flags describe is known only to this process's engine.
    pub(crate) fn aim(self, plan: Plan, config: &Config, engine: &mut Engine) -> Result<Plan, Usage> {
        let configured = self.name.as_deref().map(|name| super::configured(config, name)).transpose()?;
        match (&self.to, &self.name, self.handling.is_given()) {
            (None, _, false) => return Ok(Plan { through: self.name, ..plan }),
            (Some(Sink::Kafka(_) | Sink::Queue(_)), None, false) => {
                return Ok(Plan { to: self.broker(), ..plan });
            }
            (Some(Sink::File(path)), ..) if may_be_topic(path) => {
                let name = path.display();
                return Err(Usage(format!(
                    "write --to kafka:{name} for a topic, or --to ./{name} for a file"
                )));
            }
            _ => {}
        }
        // Printed letters count as recovered, so printing is the default only where nothing else can be meant.
        let may_print = self.handling.has_parser() && config.pipelines.is_empty();
        if self.to.is_none() && self.name.is_none() && !may_print {
            let advice =
                "these flags describe a pipeline; give its --to SINK (- prints), or the --name of one";
            return Err(Usage(advice.into()));
        }
        if let Some(Sink::Kafka(topic)) = &self.to {
            engine.replayer().check_target(topic).map_err(Usage)?;
        }
        let mut settings = self.handling.over(configured.cloned().unwrap_or_default())?;
        settings.to = self.to.unwrap_or(settings.to);
        if settings.to == Sink::Stdout {
            output::leave_stdout_to_records();
        }
        let name = self.name.unwrap_or_else(|| settings.default_name());
        let through = match &settings.to {
            Sink::File(path) => format!("{name} (from the command line, to the file {})", path.display()),
            _ => format!("{name} (from the command line)"),
        };
        engine.settings.pipelines.insert(
            through.clone(),
            for_replays(&name, &settings, &config.clusters, &config.settings.schemas, &config.settings.masks),
        );
        Ok(Plan { through: Some(through), ..plan })
    }
}

/// Letters that reach a file count as recovered, so a topic that lacks its `kafka:` must not become one.
fn may_be_topic(path: &Path) -> bool {
    const ENDINGS: [&str; 7] = ["jsonl", "ndjson", "json", "csv", "tsv", "txt", "log"];
    !path.exists()
        && path.components().count() == 1
        && !path.extension().is_some_and(|own| ENDINGS.iter().any(|one| own == *one))
}
