use std::fmt::{self, Display};

/// Why a record does not fit its schema, and at which field. It never quotes a value, so that masks need not see
/// it and letters with one flaw are counted together.
#[derive(Debug)]
pub(crate) struct Flaw {
    /// As jq writes it; empty for the whole record.
    pub(crate) path: String,
    reason: String,
}

pub(crate) type Result<T> = std::result::Result<T, Flaw>;

impl Flaw {
    /// The reason goes on from the field's name: `is missing`.
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { path: String::new(), reason: reason.into() }
    }

    pub(crate) fn in_field(mut self, name: &str) -> Self {
        self.path.insert_str(0, &format!(".{}", &name[..name.floor_char_boundary(80)]));
        self
    }

    pub(crate) fn in_item(mut self, index: usize) -> Self {
        self.path.insert_str(0, &format!("[{index}]"));
        self
    }
}

impl Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 100;
        match self.path.len() {
            0 => write!(f, "it {}", self.reason),
            1..=LONGEST => write!(f, "{} {}", self.path, self.reason),
            length => {
                let end = &self.path[self.path.ceil_char_boundary(length - LONGEST)..];
                write!(f, "…{end} {}", self.reason)
            }
        }
    }
}

impl From<Flaw> for String {
    fn from(flaw: Flaw) -> Self {
        flaw.to_string()
    }
}
