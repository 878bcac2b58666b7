//! Tests of the built binary, used as a person or a script would use it.
#![allow(clippy::unwrap_used)]

/// Runs each of these functions of a `Desk` on SQLite and, with the services, on PostgreSQL.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(&crate::support::Desk::sqlite()) })*
        }
        #[cfg(feature = "services")]
        mod postgres {
            $(#[test] fn $test() { super::$test(&crate::support::Desk::postgres()) })*
        }
    };
}

mod adapters;
mod alerts;
mod causes;
mod conformance;
mod fields;
mod limits;
mod manual;
mod pipelines;
mod purge;
mod released;
mod repeats;
mod schemas;
#[cfg(feature = "services")]
mod services;
mod storage;
mod supervisor;
mod support;
mod telemetry;
mod time_zone;
mod triage;
mod usage;
mod web;
