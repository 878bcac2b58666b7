use std::process::Command;

use anyhow::{Context as _, Result, bail, ensure};
use indicatif::ProgressBar;
use restante_api::requests::{
    CountBy, ExactLetter, ListLetters, Order, PreviewReplay, Previewed, StartReplay, refuse_empty,
};
use restante_core::State;
use restante_engine::replay::fix::without_added_newline;
use restante_ledger::Job;

use super::{driving, preview};
use crate::Usage;
use crate::cli::Replay;
use crate::context::{Context, confirm, stop_on_signal};
use crate::output::{self, words};
use crate::pipelines::Target;

/// The flags about asking and waiting.
#[derive(Clone, Copy)]
struct Manner {
    dry_run: bool,
    yes: bool,
    wait: bool,
}

pub(super) fn run(context: &Context, arguments: Replay) -> Result<()> {
    let q = arguments.terms.query();
    refuse_empty(&q, State::Open)?;
    let mut order = Order {
        value: arguments.edit.then(|| edit(context, &q)).transpose()?,
        q,
        fix: arguments.fix,
        fix_key: arguments.fix_key,
        fix_headers: arguments.fix_headers,
        fix_schema: arguments.fix_schema,
        from_origin: arguments.from_origin,
        as_stored: arguments.as_stored,
        skip: arguments.skip,
        canary: arguments.canary,
        rate: arguments.rate,
        halt_above: arguments.halt_above,
        outcome_timeout: arguments.outcome_timeout,
        reason: arguments.reason,
        accept: arguments.accept,
        ..Order::default()
    };
    if !arguments.yes && !arguments.dry_run {
        order.skip_damaging_risks();
    }
    let target = Target { name: arguments.name, to: arguments.to, handling: arguments.handling };
    let manner = Manner { dry_run: arguments.dry_run, yes: arguments.yes, wait: arguments.wait };
    match context.server {
        Some(_) => there(context, order, target, arguments.fix_exec.is_some(), manner),
        None => here(context, order, target, arguments.fix_exec, manner),
    }
}

/// This process sends the letters.
fn here(
    context: &Context,
    mut order: Order,
    target: Target,
    exec: Option<String>,
    manner: Manner,
) -> Result<()> {
    let mut engine = context.engine()?;
    let mut plan = target.aim(order.plan(&engine.settings.replay), &context.config, &mut engine)?;
    plan.fix.exec = exec;
    let api = context.api_of(&engine);
    let previewed = with_spinner(|spinner| {
        api.preview(&order, plan, &mut |read, all| {
            spinner.set_message(format!(
                ": read {} of {} at the origin",
                words::number(read),
                words::count(all, "record")
            ));
            true
        })
    })?;
    if !agree(context, &previewed, &mut order, manner)? {
        return Ok(());
    }
    let stop = stop_on_signal()?;
    let lease = api.start(&order, &previewed.preview)?;
    note_taken(&previewed, &engine.ledger.replays().get(&lease.job)?);
    driving::drive(context, &engine, &lease, manner.wait, &stop)
}

/// The server does.
fn there(context: &Context, mut order: Order, target: Target, has_exec: bool, manner: Manner) -> Result<()> {
    if has_exec || target.handling.is_given() || target.to.is_some() && target.broker().is_none() {
        let refusal =
            "a server replays only to a topic or through one of its own pipelines, and runs no command";
        bail!(Usage(refusal.into()));
    }
    (order.to, order.pipeline) = (target.broker(), target.name);
    let previewed = with_spinner(|_| context.ask(PreviewReplay(order.clone())))?;
    if !agree(context, &previewed, &mut order, manner)? {
        return Ok(());
    }
    let stop = stop_on_signal()?;
    let job = context.ask(StartReplay(order))?.job;
    note_taken(&previewed, &job);
    driving::watch(context, &job, manner.wait, &stop)
}

fn with_spinner<T>(work: impl FnOnce(&ProgressBar) -> T) -> T {
    work(&output::progress("{spinner} Preparing the preview{msg}"))
}

/// Shows the preview, and binds the order to it. Returns whether to send.
fn agree(context: &Context, previewed: &Previewed, order: &mut Order, manner: Manner) -> Result<bool> {
    let preview = &previewed.preview;
    if context.json && manner.dry_run {
        output::json([previewed])?;
    } else if preview.found.letters == 0 {
        explain_nothing(context, &order.q)?;
    } else if !context.json {
        preview::print(preview)?;
    }
    if manner.dry_run || preview.found.letters == 0 {
        return Ok(false);
    }
    let unaccepted = preview.unaccepted(&order.accept);
    let names = Vec::from_iter(unaccepted.iter().map(ToString::to_string)).join(",");
    if !manner.yes {
        ensure!(preview.found.records > 0, "none of these letters can be sent");
        let risks = if names.is_empty() { String::new() } else { format!(", accepting {names}") };
        let left = Some(preview.found.skipped).filter(|letters| *letters > 0);
        let left = left
            .map(|letters| format!(", leaving {} open", words::count(letters, "letter")))
            .unwrap_or_default();
        confirm(&format!("\nSend {}{left}{risks}?", words::count(preview.found.records, "record")))?;
    } else if let Some(objection) = preview.objection(&order.accept) {
        bail!(objection);
    } else if preview.found.skipped == preview.found.letters {
        output::note("Nothing to replay: each of these letters has a risk that is skipped.");
        return Ok(false);
    }
    order.accept.extend(unaccepted);
    order.selection = Some(previewed.selection.clone());
    Ok(true)
}

fn note_taken(previewed: &Previewed, job: &Job) {
    let taken = previewed.preview.found.letters.saturating_sub(job.total + previewed.preview.found.skipped);
    if taken > 0 {
        output::note(format_args!(
            "Someone else has taken {} since the preview.",
            words::count(taken, "letter")
        ));
    }
}

fn explain_nothing(context: &Context, query: &str) -> Result<()> {
    let states = context.ask(CountBy { q: query.into(), by: "state".into(), limit: None })?.items;
    let states: Vec<_> = states
        .iter()
        .map(|state| format!("{} {}", words::number(state.count), state.value.as_str().unwrap_or_default()))
        .collect();
    match states.join(", ") {
        states if states.is_empty() => output::note("Nothing to replay: no letter matches."),
        states if states.contains("parked") => output::note(format_args!(
            "Nothing to replay: {states}. Add state:parked to take parked letters."
        )),
        states => output::note(format_args!("Nothing to replay: no matching letter is open ({states}).")),
    }
    Ok(())
}

fn edit(context: &Context, query: &str) -> Result<String> {
    let request = ListLetters { q: format!("{query} state:open,parked"), cursor: None, limit: Some(1) };
    let page = context.ask(request)?;
    let id = page.items.first().and_then(|letter| letter.id).filter(|_| page.next.is_none());
    let id =
        id.ok_or_else(|| Usage("--edit needs a query for exactly one open letter, such as id:ID".into()))?;
    let letter = context.ask(ExactLetter { id: id.into() })?;
    let text = words::editable(&letter)
        .context("this value is not text, and an editor would damage it; use --fix-exec")?;
    let value = text.as_bytes();

    let editor = ["VISUAL", "EDITOR"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.is_empty()));
    let editor = shlex::split(editor.as_deref().unwrap_or("vi")).unwrap_or_default();
    let (program, arguments) = editor.split_first().context("$VISUAL or $EDITOR is not a command")?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(if value.starts_with(b"{") { "value.json" } else { "value.txt" });
    std::fs::write(&path, value)?;
    let status = Command::new(program)
        .args(arguments)
        .arg(&path)
        .status()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "nothing was sent: the editor ended with {status}");
    let (saved, mark) = (std::fs::read(&path)?, "\u{feff}".as_bytes());
    let saved = saved.strip_prefix(mark).filter(|_| !value.starts_with(mark)).unwrap_or(&saved);
    let edited = without_added_newline(saved.into(), value);
    ensure!(!edited.is_empty() && edited != value, "nothing was sent: the value is empty or unchanged");
    String::from_utf8(edited.into()).context("nothing was sent: the editor did not save the value as UTF-8")
}
