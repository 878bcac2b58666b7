//! What several commands take.

use clap::Args;

use super::QUERY_HELP;

#[derive(Args)]
#[command(after_help = QUERY_HELP)]
pub(crate) struct Terms {
    /// Which letters
    #[arg(value_name = "QUERY")]
    terms: Vec<String>,
}

impl Terms {
    /// An argument can be one term or a whole query. One with spaces and no syntax is a phrase whose quotes the
    /// shell has taken.
    pub(crate) fn query(&self) -> String {
        let is_phrase = |term: &str| term.trim().contains(char::is_whitespace) && !term.contains([':', '"']);
        let quote = |term: &String| {
            if is_phrase(term) { format!("\"{}\"", term.replace('\\', r"\\")) } else { term.clone() }
        };
        self.terms.iter().map(quote).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Args, Default)]
pub(crate) struct Limit {
    /// List at most this many [default: 50]
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// List all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Limit {
    pub(crate) fn get(&self) -> Option<u64> {
        (!self.all).then(|| self.limit.unwrap_or(50))
    }
}
