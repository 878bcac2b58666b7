pub(crate) mod alerts;
mod check;
mod collect;
pub(crate) mod device;
mod driving;
mod inspect;
mod login;
mod look;
mod preview;
mod reload;
mod replay;
mod replays;
mod run;
mod serve;
mod show;
pub(crate) mod storage;
mod transfer;
mod triage;
mod watching;

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use restante_api::requests::GetReport;
use restante_engine::replay::fix;

use crate::cli::{Cli, Command};
use crate::context::Context;
use crate::demo;

pub(crate) fn run(Cli { common, command, .. }: Cli) -> Result<()> {
    let context = || {
        Context::new(&common).inspect(|context| restante_ledger::zone::set(context.config.time_zone.clone()))
    };
    match command {
        Command::FixSandbox => Ok(fix::serve()?),
        Command::Completions { shell } => completions(shell),
        Command::Demo { once, listen } => demo::run(&common, once, listen.listen),
        Command::Serve { topics, listen } => {
            serve::run(&|| Ok(Context::new(&common)?.with_topics(topics.clone())), listen.listen)
        }
        Command::Collect { topics, until_end } => {
            collect::collect(&context()?.with_topics(topics), until_end)
        }
        Command::Run(arguments) => run::run(&context()?, &arguments),
        Command::Device(arguments) => device::run(&context()?, &arguments),
        Command::Causes(terms) => look::causes(&context()?, &terms.query()),
        Command::Letters { terms, limit } => look::letters(&context()?, &terms.query(), limit.get()),
        Command::Count { terms, by, limit } => look::count(&context()?, &terms.query(), &by, limit),
        Command::Explain { cause } => inspect::explain(&context()?, cause),
        Command::Timeline { key, topic } => inspect::timeline(&context()?, key, topic),
        Command::Alerts { action } => alerts::run(&context()?, action),
        Command::Audit(filter) => look::audit(&context()?, filter),
        Command::Show { id, value } => show::run(&context()?, &id, value),
        Command::Replay(arguments) => replay::run(&context()?, *arguments),
        Command::Replays { action } => replays::run(&context()?, action),
        Command::Discard { terms, reason, yes } => triage::discard(&context()?, &terms.query(), &reason, yes),
        Command::Restore { terms, .. } => triage::restore(&context()?, &terms.query()),
        Command::Mute { cause, time } => triage::mute(&context()?, &cause, time),
        Command::Resolve { cause } => triage::resolve(&context()?, &cause),
        Command::Note { cause, text } => triage::note(&context()?, &cause, text),
        Command::Merge { cause, others } => triage::merge(&context()?, cause, others),
        Command::Split { cause } => triage::split(&context()?, cause),
        Command::Reclassify(terms) => triage::reclassify(&context()?, &terms.query()),
        Command::Export { terms, csv } => transfer::export(&context()?, &terms.query(), csv),
        Command::Import { files } => transfer::import(&context()?, &files),
        Command::Storage(command) => storage::run(&context()?, command),
        Command::Report { terms, since, team } => {
            look::report(&context()?, GetReport { q: terms.query(), since: Some(since), team })
        }
        Command::Login { url } => login::login(url.as_ref().or(common.server.as_ref())),
        Command::Logout { url } => login::logout(url.as_ref().or(common.server.as_ref())),
        Command::Check(topics) => check::run(&context()?.with_topics(topics)),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // Not straight to stdout, since the generator panics if that is closed.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "restante", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

impl Context {
    /// Prints a command's one result, as JSON or in words.
    fn report(&self, json: serde_json::Value, words: impl std::fmt::Display) -> Result<()> {
        Ok(if self.json { crate::output::json([json]) } else { crate::output::line(words) }?)
    }
}
