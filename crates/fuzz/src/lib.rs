//! What must hold for any input to each parser. The tests try seeded damage to sound inputs, and `scripts/fuzz`
//! has libFuzzer search.
#![allow(clippy::unwrap_used)]

mod amqp;
mod codecs;
mod dialects;
mod ledger;
mod letters;
mod lines;
mod otlp;
mod queries;
#[cfg(test)]
mod tests;
mod traces;

pub struct Target {
    /// Sound inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if a property is broken.
    pub check: fn(&[u8]),
}

impl Target {
    pub fn named(name: &str) -> Self {
        match name {
            "dialects" => Self { seeds: dialects::seeds, check: dialects::check },
            "traces" => Self { seeds: traces::seeds, check: traces::check },
            "queries" => Self { seeds: queries::seeds, check: queries::check },
            "letters" => Self { seeds: letters::seeds, check: letters::check },
            "lines" => Self { seeds: lines::seeds, check: lines::check },
            "otlp" => Self { seeds: otlp::seeds, check: otlp::check },
            "amqp" => Self { seeds: amqp::seeds, check: amqp::check },
            "codecs" => Self { seeds: codecs::seeds, check: codecs::check },
            _ => panic!("there is no target {name}"),
        }
    }
}
