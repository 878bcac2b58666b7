mod alerts;
mod browser;
mod clouds;
mod collect;
mod company;
mod console;
mod faults;
mod fleet;
mod frameworks;
mod guards;
mod inspect;
mod instances;
mod mail;
mod manual;
mod metrics;
mod mirror;
mod mqtt;
mod origins;
mod outcomes;
mod pipelines;
mod postgres;
mod rabbitmq;
mod receipts;
mod redis;
mod replay;
mod schemas;
mod sends;
mod sign_in;
mod storage;
mod tables;
mod telemetry;

use restante_testkit::Process;
use serde_json::Value;

use crate::support::Desk;

impl Desk {
    /// Returns how many letters were new.
    #[track_caller]
    fn collect(&self) -> u64 {
        self.one("collect --until-end")["new"].as_u64().unwrap()
    }

    /// Waits until so many letters match, for as long as more keep coming, and fails if there are too many.
    #[track_caller]
    fn wait_for_count(&self, beside: &Process, query: &str, count: u64) {
        assert_eq!(self.wait_for_at_least(beside, query, count), count, "{query}");
    }

    #[track_caller]
    fn wait_for_at_least(&self, beside: &Process, query: &str, count: u64) -> u64 {
        let mut found = 0;
        while found < count {
            found = beside.wait_for(&format!("{count} letters for `{query}`, not {found}"), || {
                // Each look starts a process, which must leave the cores to the work.
                std::thread::sleep(std::time::Duration::from_millis(200));
                let row =
                    serde_json::from_slice::<Value>(&self.output(&format!("--json count {query}")).stdout)
                        .ok()?;
                row["count"].as_u64().filter(|now| *now > found)
            });
        }
        found
    }
}
