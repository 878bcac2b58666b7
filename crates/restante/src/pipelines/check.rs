//! What `check` says of the configured pipelines.

use restante_engine::check::{Finding, Level};
use restante_pipeline::Pipeline;
use tokio::runtime::Runtime;

use crate::config::Config;

pub(crate) fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, settings) in &config.pipelines {
        let found = Pipeline::new(
            name,
            settings.clone(),
            &config.clusters,
            &config.settings.schemas,
            &config.settings.masks,
        )
        .and_then(|one| examine(&one));
        let found = found.unwrap_or_else(|reason| vec![(Level::Error, reason)]);
        let subject = format!("pipeline {name}");
        findings.extend(found.into_iter().map(|(level, message)| Finding::new(level, &subject, message)));
    }
    findings
}

fn examine(pipeline: &Pipeline) -> Result<Vec<(Level, String)>, String> {
    let faults = Runtime::new().map_err(|error| error.to_string())?.block_on(pipeline.faults());
    let mut found = Vec::from_iter(faults.into_iter().map(|fault| (Level::Error, fault)));
    let unmatched = pipeline.unmatched().into_iter();
    found.extend(unmatched.map(|source| (Level::Warning, format!("no file matches {source} yet"))));
    if found.is_empty() {
        found.push((Level::Ok, "its source and its sink are there".into()));
    }
    Ok(found)
}
