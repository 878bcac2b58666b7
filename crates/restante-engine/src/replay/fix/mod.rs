//! Changing records on their way out. The letters stay as they are.

mod encoded;
mod exec;
mod masked;
mod sandbox;
mod spec;

use std::collections::BTreeMap;

use encoded::Encoder;
use restante_core::{Letter, Record};
use sandbox::Sandbox;
pub use sandbox::{SUBCOMMAND, serve};
pub use spec::{Fix, SchemaChoice, without_added_newline};

use crate::intake::Intake;
use crate::replay::fix::spec::Fault;
use crate::{Error, Result};

pub(super) struct Fixer<'a> {
    /// Nothing for a replay with no fix, which never decodes.
    encoder: Option<Encoder<'a>>,
    /// Whose masks hide fields from the fix.
    masking: Option<Intake<'a>>,
    edited: Option<Record>,
    command: Option<Vec<String>>,
    sandbox: Option<Sandbox>,
    /// Letters in a row on which the fix ran out of time or memory.
    overruns: u32,
}

impl<'a> Fixer<'a> {
    pub(super) fn new(intake: Intake<'a>, fix: &Fix, is_masked: bool) -> Result<Self> {
        let split = |command: &String| {
            let words = shlex::split(command).filter(|words| !words.is_empty());
            words.ok_or_else(|| Error::Usage(format!("`{command}` is not a command; check its quotes")))
        };
        let has_jq = fix.value.is_some() || fix.key.is_some() || fix.headers.is_some();
        Ok(Self {
            encoder: fix.in_words().next().map(|_| Encoder::new(intake.decoder, fix)),
            masking: is_masked.then_some(intake),
            edited: fix.edited.clone(),
            command: fix.exec.as_ref().map(split).transpose()?,
            sandbox: has_jq.then(|| Sandbox::start(fix)).transpose()?,
            overruns: 0,
        })
    }

    pub(super) fn schema_ids(&self) -> BTreeMap<String, u32> {
        self.encoder.as_ref().map(Encoder::schema_ids).unwrap_or_default()
    }

    /// Whether it is jq alone, and no mask hides text of the record that it might not know in the parsed form.
    pub(super) fn may_see_fields(&self, letter: &Letter, record: &Record) -> bool {
        let is_hidden = |intake: Intake<'_>| intake.view(letter, record.clone()).record.value != record.value;
        self.sandbox.is_some()
            && self.command.is_none()
            && self.edited.is_none()
            && !self.masking.is_some_and(is_hidden)
    }

    /// The fixed record, if it differs; or why the fix fails on this one.
    pub(super) fn apply(
        &mut self,
        letter: &Letter,
        record: &Record,
    ) -> Result<Result<Option<Record>, String>> {
        let Some(encoder) = &self.encoder else { return Ok(Ok(None)) };
        let mut decoded = record.clone();
        let fixed = match encoder.open(letter, &mut decoded) {
            Ok(opened) => self.steps_in_view(letter, decoded)?.and_then(|mut fixed| {
                let closed = self.encoder.as_mut().map(|encoder| encoder.close(letter, &mut fixed, opened));
                closed.transpose().map(|_| fixed).map_err(Fault::Failed)
            }),
            Err(reason) => Err(Fault::Failed(reason)),
        };
        self.overruns = if matches!(fixed, Err(Fault::Overran(_))) { self.overruns + 1 } else { 0 };
        match fixed {
            Ok(fixed) if record.value.is_none() && fixed.value.is_some() && self.edited.is_none() => {
                Ok(Err("it would give a tombstone a value".into()))
            }
            Ok(fixed) => Ok(Ok(Some(fixed).filter(|fixed| fixed != record))),
            Err(Fault::Overran(reason)) if self.overruns >= 3 => {
                Err(Error::Failed(format!("the fix fails on three letters in a row: {reason}")))
            }
            Err(Fault::Failed(reason) | Fault::Overran(reason)) => {
                // A schema's refusal can quote the whole record.
                let reason =
                    self.masking.map(|intake| intake.masks.made_of(letter, &reason)).unwrap_or(reason);
                Ok(Err(reason[..reason.floor_char_boundary(300)].into()))
            }
        }
    }

    fn steps_in_view(&mut self, letter: &Letter, whole: Record) -> Result<Result<Record, Fault>> {
        let Some(intake) = self.masking.filter(|intake| intake.masks.cover(letter)) else {
            return self.steps(whole);
        };
        let shown = intake.view(letter, whole.clone()).record;
        let refusal = || {
            Fault::Failed("it changes, moves or copies what a mask hides, which needs the role admin".into())
        };
        Ok(self
            .steps(shown.clone())?
            .and_then(|changed| masked::restore(&whole, &shown, changed).ok_or_else(refusal)))
    }

    fn steps(&mut self, mut record: Record) -> Result<Result<Record, Fault>> {
        if let Some(edited) = &self.edited {
            record.value.clone_from(&edited.value);
        }
        if let Some(command) = &self.command {
            match exec::run(command, record.value.as_deref().unwrap_or_default())? {
                Ok(value) => record.value = Some(value),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        match &mut self.sandbox {
            Some(sandbox) => sandbox.apply(&record),
            None => Ok(Ok(record)),
        }
    }
}
