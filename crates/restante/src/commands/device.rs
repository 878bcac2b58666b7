use anyhow::{Result, anyhow};
use restante_api::requests::ListLetters;
use restante_ledger::Query;
use restante_pipeline::telemetry::{Drift, Event, Reading, Settings, UnreadField};

use crate::Usage;
use crate::cli::subcommands::Device;
use crate::context::Context;
use crate::output::table::Column::{Main, Number, Text, Whole};
use crate::output::table::Table;
use crate::output::{self, words};

const MOST_LETTERS: u64 = 10_000;

pub(super) fn run(context: &Context, Device { id, drift, name, limit }: &Device) -> Result<()> {
    context.refuse_server("`device`")?;
    let (pipeline, settings) = settings(context, name.as_deref())?;
    let Some(id) = id.as_ref().filter(|_| !drift) else {
        return show_drift(context, pipeline, settings, id.as_deref());
    };
    let history = settings.history(id, *limit).map_err(|reason| anyhow!(reason))?;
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

fn show_drift(context: &Context, pipeline: &str, settings: &Settings, device_id: Option<&str>) -> Result<()> {
    let mut drift = Drift::of_store(settings, device_id).map_err(|reason| anyhow!(reason))?;
    let q = Query::term("consumer", pipeline) + " state:open,parked stage:parse,schema";
    let listed = context.list(
        Some(MOST_LETTERS),
        |cursor, limit| ListLetters { q: q.clone(), cursor, limit },
        |letters| {
            letters.iter().for_each(|letter| drift.add_letter(letter));
            Ok(())
        },
    );
    if let Err(error) = listed {
        output::note(format_args!("Rejected reports are left out: {error:#}"));
    }
    if drift.is_cut {
        output::note("There are more such fields than these.");
    }
    let fields = drift.fields();
    if context.json {
        return Ok(output::json(fields)?);
    }
    if fields.is_empty() {
        return Ok(output::line("The models read every field of the newest reports.")?);
    }
    let row = |UnreadField { model, firmware, field, events, letters }| {
        [model, firmware.unwrap_or_default(), words::number(events), words::number(letters), field]
    };
    let columns = [Text("MODEL"), Text("FIRMWARE"), Number("EVENTS"), Number("LETTERS"), Main("FIELD")];
    Ok(Table::new(columns).print(fields.into_iter().map(row))?)
}

/// With the pipeline's name.
fn settings<'a>(context: &'a Context, name: Option<&str>) -> Result<(&'a str, &'a Settings), Usage> {
    let chosen = context.config.pipelines.iter().filter(|(own, _)| name.is_none_or(|name| name == *own));
    let found =
        Vec::from_iter(chosen.filter_map(|(name, one)| Some((name.as_str(), one.telemetry.as_ref()?))));
    match (found.as_slice(), name) {
        ([only], _) => Ok(*only),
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
