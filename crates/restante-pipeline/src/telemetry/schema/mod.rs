//! A schema: from a report's fields to the platform's metrics.

mod metric;
mod order;

use std::collections::BTreeMap;

pub(crate) use metric::Metric;
use restante_formats::jq::Filter;
use serde_json::Value;

use crate::telemetry::event::{Metrics, Reading};
use crate::telemetry::{Rejection, Stage};

/// Each step comes after those that it builds on.
pub(crate) struct Schema(Vec<Step>);

struct Step {
    name: String,
    metric: Metric,
    source: Source,
}

enum Source {
    Field { name: String, convert: Option<Filter> },
    Derived { inputs: Vec<String>, filter: Filter },
}

fn refused(r#type: &'static str, message: String) -> Rejection {
    Rejection::permanent(Stage::Schema, r#type, message)
}

impl Schema {
    pub(crate) fn new(metrics: BTreeMap<String, Metric>) -> Result<Self, String> {
        let mut steps = BTreeMap::new();
        for (name, metric) in metrics {
            let source = Source::of(&name, &metric).map_err(|reason| format!("{name}: {reason}"))?;
            steps.insert(name.clone(), Step { name, metric, source });
        }
        let order =
            order::of(&steps.iter().map(|(name, step)| (name.as_str(), step.source.inputs())).collect())?;
        Ok(Self(order.iter().filter_map(|name| steps.remove(name)).collect()))
    }

    /// Refuses a model whose fields no metric reads, or that lacks the field of a required metric.
    pub(crate) fn fits(&self, fields: &[&str]) -> Result<(), String> {
        let read = || self.0.iter().filter_map(|step| Some((step, step.source.field()?)));
        if let Some(unread) = fields.iter().find(|field| read().all(|(_, name)| name != **field)) {
            return Err(format!("no metric reads the field {unread}"));
        }
        match read().find(|(step, field)| step.metric.required && !fields.contains(field)) {
            Some((step, field)) => Err(format!("{} is required, and there is no field {field}", step.name)),
            None => Ok(()),
        }
    }

    pub(crate) fn apply(&self, fields: &BTreeMap<String, Value>) -> Result<Metrics, Rejection> {
        let mut metrics = Metrics::new();
        for step in &self.0 {
            let Step { name, metric, .. } = step;
            match step.value(fields, &metrics)? {
                Some(value) => {
                    let reading = Reading { value: metric.check(name, value)?, unit: metric.unit.clone() };
                    metrics.insert(name.clone(), reading);
                }
                None if metric.required => {
                    return Err(refused(
                        "MissingMetric",
                        format!("{name} is required, and the report lacks it"),
                    ));
                }
                None => {}
            }
        }
        if metrics.is_empty() {
            return Err(refused(
                "NoMetric",
                "the report has none of its model's fields; `restante device --drift` lists what it has"
                    .into(),
            ));
        }
        Ok(metrics)
    }
}

impl Step {
    fn value(&self, fields: &BTreeMap<String, Value>, metrics: &Metrics) -> Result<Option<Value>, Rejection> {
        let failed =
            |r#type, reason| refused(r#type, format!("{} cannot be worked out: {reason}", self.name));
        match &self.source {
            Source::Field { name, convert } => match (fields.get(name), convert) {
                (Some(value), Some(convert)) => {
                    self.metric.check_field(name, value)?;
                    run(convert, value).map_err(|reason| failed("ConversionFailed", reason))
                }
                (value, _) => Ok(value.cloned()),
            },
            Source::Derived { inputs, filter } => {
                // To jq, null plus a number is that number, which would pass for a result.
                if !inputs.iter().all(|input| metrics.contains_key(input)) {
                    return Ok(None);
                }
                let known = metrics.iter().map(|(name, reading)| (name.clone(), reading.value.clone()));
                run(filter, &known.collect()).map_err(|reason| failed("DerivationFailed", reason))
            }
        }
    }
}

impl Source {
    fn of(name: &str, metric: &Metric) -> Result<Self, String> {
        metric.check_settings(name)?;
        // Once alone, so that an error quotes only what the user wrote. Null is no result.
        let compile = |code: &String| {
            Filter::compile(code).and_then(|_| Filter::compile(&format!("({code}\n) | values")))
        };
        Ok(match &metric.derive {
            Some(code) => Self::Derived { inputs: order::inputs(code), filter: compile(code)? },
            None => Self::Field {
                name: metric.from.as_deref().unwrap_or(name).into(),
                convert: metric.convert.as_ref().map(compile).transpose()?,
            },
        })
    }

    fn field(&self) -> Option<&str> {
        if let Self::Field { name, .. } = self { Some(name) } else { None }
    }

    fn inputs(&self) -> &[String] {
        if let Self::Derived { inputs, .. } = self { inputs } else { &[] }
    }
}

fn run(filter: &Filter, input: &Value) -> Result<Option<Value>, String> {
    let output = filter.transform(&input.to_string())?;
    output.map(|json| serde_json::from_str(&json).map_err(|error| error.to_string())).transpose()
}
