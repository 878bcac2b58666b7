use anyhow::{Result, anyhow};
use restante_pipeline::telemetry::{Event, Reading, Settings};

use crate::Usage;
use crate::cli::subcommands::Device;
use crate::context::Context;
use crate::output::table::Column::{Main, Text, Whole};
use crate::output::table::Table;
use crate::output::{self, words};

pub(super) fn run(context: &Context, Device { id, name, limit }: &Device) -> Result<()> {
    context.refuse_server("`device`")?;
    let history =
        settings(context, name.as_deref())?.history(id, *limit).map_err(|reason| anyhow!(reason))?;
    let advice = || {
        anyhow!("no event of {id} is stored; `restante letters device_id:{id}` lists its rejected reports")
    };
    let history = history.ok_or_else(advice)?;
    if context.json {
        return Ok(output::json([history])?);
    }
    let values = history
        .latest
        .iter()
        .map(|(metric, latest)| [metric.clone(), in_words(&latest.reading), words::time(latest.reported_at)]);
    Table::new([Text("METRIC"), Main("VALUE"), Whole("REPORTED")]).print(values)?;
    if history.events.is_empty() {
        return Ok(());
    }
    output::line("")?;
    let row = |event: &Event| {
        let metrics = event.metrics.iter().map(|(metric, reading)| format!("{metric} {}", in_words(reading)));
        let (model, firmware) = (event.model.clone(), event.firmware.clone().unwrap_or_default());
        [words::time(event.reported_at), model, firmware, Vec::from_iter(metrics).join(", ")]
    };
    let columns = [Whole("REPORTED"), Text("MODEL"), Text("FIRMWARE"), Main("METRICS")];
    Ok(Table::new(columns).print(history.events.iter().map(|stored| row(&stored.event)))?)
}

fn settings<'a>(context: &'a Context, name: Option<&str>) -> Result<&'a Settings, Usage> {
    let chosen = context.config.pipelines.iter().filter(|(own, _)| name.is_none_or(|name| name == *own));
    let found =
        Vec::from_iter(chosen.filter_map(|(name, one)| Some((name.as_str(), one.telemetry.as_ref()?))));
    match (found.as_slice(), name) {
        ([(_, only)], _) => Ok(only),
        ([], Some(name)) => Err(Usage(format!("no pipeline named {name} has a telemetry table"))),
        ([], None) => Err(Usage("no configured pipeline has a telemetry table".into())),
        (several, _) => {
            let names = Vec::from_iter(several.iter().map(|(name, _)| *name)).join(", ");
            Err(Usage(format!("--name chooses one of the pipelines that store telemetry: {names}")))
        }
    }
}

fn in_words(Reading { value, unit }: &Reading) -> String {
    let value = value.as_str().map_or_else(|| value.to_string(), String::from);
    unit.iter().fold(value, |value, unit| format!("{value} {unit}"))
}
