/// A partition that sends went to, and what is needed to watch for their outcome.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SentPosition {
    pub cluster: String,
    pub topic: String,
    pub partition: i32,
    pub consumer: String,
    /// The group whose commits tell the outcome.
    pub group: Option<String>,
    pub dlt: Option<String>,
    pub dialect: Option<String>,
    /// How many deliveries the consumer makes before it gives up.
    pub attempts: u32,
}

/// A consumer that has not come by in this time is not waited for.
pub(super) const WATCHED_FOR: i64 = 7 * crate::columns::DAY;
