//! What collecting would take and leave. No message is read, since even a look counts as a delivery.

use super::server::Server;
use crate::{Finding, Level, Result};

pub(super) fn findings(server: &Server, subject: &str) -> Result<Vec<Finding>> {
    let survey = server.survey()?;
    let (dead, topology) = (&survey.sorted.dead, survey.topology.as_ref());
    let mut findings = vec![match topology {
        Ok(all) => {
            let level = if dead.is_empty() { Level::Warning } else { Level::Ok };
            Finding::new(
                level,
                subject,
                format!(
                    "{}; {} of its {} queues are dead-letter queues",
                    server.id,
                    dead.len(),
                    all.queues.len()
                ),
            )
        }
        Err(reason) => Finding::new(
            Level::Warning,
            subject,
            format!("{reason}. Only named queues are collected, and no replay is known to have recovered"),
        ),
    }];
    for queue in dead {
        let (level, message) = match server.counts(queue) {
            Ok(Some(counts)) if counts.consumers > 0 && !survey.named.contains(queue) => {
                (Level::Ok, "it is left alone while it has a consumer, which may be another Restante".into())
            }
            Ok(Some(counts)) => {
                (Level::Ok, format!("collecting takes its letters out of it; {} wait there", counts.ready))
            }
            Ok(None) => (Level::Error, "there is no such queue".into()),
            Err(error) => (Level::Error, error.to_string()),
        };
        findings.push(Finding::new(level, queue, message));
        let Some(about) = topology.ok().and_then(|all| all.queues.get(queue)) else { continue };
        let losses = [
            (
                about.limits_deliveries(),
                "it drops a letter that has been delivered too often, as by looking at it; give it the policy delivery-limit: -1",
            ),
            (
                !about.setting("message-ttl").is_null(),
                "its letters expire, so a collector that is down longer loses them",
            ),
            (
                ["max-length", "max-length-bytes"].iter().any(|name| !about.setting(name).is_null()),
                "its length is limited, so a flood can lose letters",
            ),
        ];
        findings.extend(
            losses
                .into_iter()
                .filter(|(is_so, _)| *is_so)
                .map(|(_, message)| Finding::new(Level::Warning, queue, message)),
        );
    }
    for (queue, why) in &survey.sorted.passed_over {
        findings.push(Finding::new(
            Level::Ok,
            queue,
            format!("skipped, since {why}; `queues` in its [cluster.NAME] table collects it anyway"),
        ));
    }
    Ok(findings)
}
