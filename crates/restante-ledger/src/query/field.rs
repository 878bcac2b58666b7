use restante_formats::Selector;
use restante_sql::{Sql, sql};

/// The fields, in the order in which errors list them.
pub(super) const NAMES: &str = "id cause state consumer cluster topic partition offset dlt file key type stage version host schema trace_id replay bounce_of replays day since until value.PATH key.PATH header.NAME";

#[derive(Clone, Debug)]
pub(crate) enum Field {
    Id,
    State,
    Day,
    Since,
    Until,
    Key,
    TraceId,
    Replay,
    BounceOf,
    /// A column of `letters l`.
    Number(&'static str),
    Dimensions(Column),
    Label(String),
    Path(Selector),
}

/// A column of `dimension_sets p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Column {
    Cause,
    Cluster,
    Type,
    Plain(&'static str),
}

impl Field {
    pub(crate) fn named(name: &str) -> Self {
        let plain = |column| Self::Dimensions(Column::Plain(column));
        match name {
            "id" => Self::Id,
            "state" => Self::State,
            "day" => Self::Day,
            "since" => Self::Since,
            "until" => Self::Until,
            "key" => Self::Key,
            "trace_id" => Self::TraceId,
            "replay" => Self::Replay,
            "bounce_of" => Self::BounceOf,
            "partition" => Self::Number("l.partition"),
            "offset" => Self::Number("l.position"),
            "replays" => Self::Number("l.replays"),
            "cause" => Self::Dimensions(Column::Cause),
            "cluster" => Self::Dimensions(Column::Cluster),
            "type" => Self::Dimensions(Column::Type),
            "consumer" => plain("p.consumer"),
            "topic" => plain("p.topic"),
            "dlt" => plain("p.dlt"),
            "file" => plain("p.file"),
            "stage" => plain("p.stage"),
            "version" => plain("p.version"),
            "host" => plain("p.host"),
            "schema" => plain("p.schema"),
            path if path.contains('.')
                && let Ok(selector) = path.to_owned().try_into() =>
            {
                Self::Path(selector)
            }
            label => Self::Label(label.strip_prefix("label.").unwrap_or(label).into()),
        }
    }
}

impl Column {
    /// The value as users see it.
    pub(crate) fn shown(self) -> Sql {
        sql!(match self {
            Self::Cause => "p.cause",
            Self::Cluster => "COALESCE((SELECT name FROM clusters WHERE clusters.id = p.cluster), p.cluster)",
            Self::Type => "p.type",
            Self::Plain(column) => column,
        })
    }
}
