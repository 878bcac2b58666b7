use anyhow::{Result, ensure};
use restante_api::requests::Check;
use restante_engine::Engine;
use restante_engine::check::{self, Finding, Level};
use restante_ledger::{Ledger, Open};

use crate::context::Context;
use crate::output::{self, words};
use crate::pipelines;

pub(super) fn run(context: &Context) -> Result<()> {
    let findings = if context.server.is_some() { context.ask(Check {})?.items } else { findings(context) };
    if context.json {
        output::json(&findings)?;
    } else {
        // Not a table, whose cells would be cut where the advice begins.
        for Finding { level, subject, message } in &findings {
            format!("{level:7}  {subject}: {message}").lines().try_for_each(output::line)?;
        }
    }
    let errors = findings.iter().filter(|finding| finding.level == Level::Error).count();
    ensure!(errors == 0, "{} failed", words::count(errors as u64, "check"));
    Ok(())
}

fn findings(context: &Context) -> Vec<Finding> {
    let settings = &context.config.settings;
    let mut findings = vec![Finding::new(Level::Ok, "configuration", "it is valid")];
    findings.extend(context.config.passed_over.iter().map(|(file, keys)| {
        Finding::new(
            Level::Ok,
            &file.display().to_string(),
            format!("these keys do not apply here, and are ignored: {}", keys.join(", ")),
        )
    }));
    findings
        .extend(ledger(context).unwrap_or_else(|error| vec![Finding::new(Level::Error, "ledger", error)]));
    findings.extend(pipelines::findings(&context.config));
    findings.extend(check::rules(settings));
    findings.push(check::channels(settings));
    findings.extend(check::brokers(&context.brokers(), &settings.masks));
    findings.extend(check::registries(settings));
    match super::serve::web_settings(context, None).map(|web| web.check_provider()) {
        Err(refusal) => findings.push(Finding::new(Level::Error, "web", refusal)),
        Ok(Some(Err(error))) => findings.push(Finding::new(Level::Error, "web", error)),
        Ok(checked) => {
            findings.extend(checked.into_iter().flatten().map(|words| Finding::new(Level::Ok, "web", words)))
        }
    }
    findings
}

fn ledger(context: &Context) -> Result<Vec<Finding>> {
    match Ledger::open(context.config.ledger.clone(), Open::Existing) {
        Err(error) if error.is_missing() => {
            Ok(vec![Finding::new(Level::Ok, "ledger", format!("{error} yet; collecting makes one"))])
        }
        ledger => {
            Ok(check::ledger(&Engine::new(ledger?, context.config.settings.clone(), context.brokers()))?)
        }
    }
}
