use std::sync::LazyLock;

use restante_sql::Migration;

pub(crate) const VERSIONS: &str = "restante_schema";
const FIRST: &str = include_str!("../migrations/1.sql");

/// In format 1 the databases differ only in these words.
static FIRST_ON_POSTGRES: LazyLock<String> = LazyLock::new(|| {
    let words = [
        (" INTEGER", " BIGINT"),
        (" BLOB", " BYTEA"),
        (" TEXT", " TEXT COLLATE \"C\""),
        (" WITHOUT ROWID", ""),
    ];
    words.iter().fold(FIRST.to_owned(), |script, (sqlite, postgres)| script.replace(sqlite, postgres))
});

pub(crate) fn all() -> [Migration; 2] {
    [
        Migration { sqlite: FIRST, postgres: &FIRST_ON_POSTGRES },
        Migration {
            sqlite: include_str!("../migrations/2.sqlite.sql"),
            postgres: include_str!("../migrations/2.postgres.sql"),
        },
    ]
}
