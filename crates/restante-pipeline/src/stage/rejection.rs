use restante_core::{Failure, Kind};

/// A failure that no other attempt can mend, unless it is an outage of the schema registry.
pub(crate) struct Rejection {
    pub(crate) kind: Kind,
    pub(crate) stage: &'static str,
    pub(crate) failure: Box<Failure>,
}

impl Rejection {
    pub(crate) fn new(stage: &'static str, r#type: &str, message: impl Into<String>) -> Self {
        Self { kind: Kind::Permanent, stage, failure: Box::new(Failure::of_type(r#type, message)) }
    }
}
