//! All that is printed goes through here, so that no control character in a record reaches a terminal.

pub(crate) mod log;
pub(crate) mod table;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
pub(crate) use restante_api::words::{self, clean, clean_line};
use serde::Serialize;

static STDOUT_IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// From now on results go to stderr, since a pipeline's sink is standard output.
pub(crate) fn leave_stdout_to_records() {
    STDOUT_IS_TAKEN.store(true, Ordering::Relaxed);
}

fn results() -> Box<dyn Write> {
    if STDOUT_IS_TAKEN.load(Ordering::Relaxed) {
        Box::new(io::stderr())
    } else {
        Box::new(io::stdout().lock())
    }
}

/// Prints a result.
pub(crate) fn line(text: impl Display) -> io::Result<()> {
    writeln!(results(), "{}", clean(&text.to_string()))
}

/// Prints what is not a result.
pub(crate) fn note(text: impl Display) {
    writeln!(io::stderr(), "{}", clean(&text.to_string())).ok();
}

/// Prints JSON Lines.
pub(crate) fn json<T: Serialize>(rows: impl IntoIterator<Item = T>) -> io::Result<()> {
    let mut output = io::BufWriter::with_capacity(1 << 16, results());
    rows.into_iter().try_for_each(|row| words::json_line(&mut output, &row))?;
    output.flush()
}

/// A progress line on stderr, if that is a terminal.
pub(crate) fn progress(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(0).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
