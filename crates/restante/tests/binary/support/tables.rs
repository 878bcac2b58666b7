//! A team's table of failed messages, on each kind of server.

use std::ops::Range;

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Document, doc};
use mysql::prelude::Queryable;
use restante_testkit::{MariaDb, Mongo, PrivatePostgres};

pub(crate) const FIELDS: &str = "fields = { topic = 'topic', value = 'payload', message = 'error' }";

/// Each has the users `writer` and `reader`, who can only read.
pub(crate) enum Server {
    Postgres(PrivatePostgres),
    MariaDb(MariaDb),
    Mongo(Box<Mongo>),
}

pub(crate) enum Session<'a> {
    Postgres(Box<postgres::Client>),
    MariaDb(mysql::Conn),
    Mongo(&'a Mongo),
}

impl Server {
    pub(crate) fn postgres() -> Self {
        let server = PrivatePostgres::launch();
        let users = "CREATE USER writer PASSWORD 'p@ss-secret'; GRANT ALL ON SCHEMA public TO writer;
                     CREATE USER reader PASSWORD 'p@ss-secret' IN ROLE pg_read_all_data";
        server.connect().batch_execute(users).unwrap();
        Self::Postgres(server)
    }

    pub(crate) fn mariadb() -> Self {
        Self::MariaDb(MariaDb::launch(""))
    }

    pub(crate) fn mongo() -> Self {
        Self::Mongo(Mongo::launch("").into())
    }

    pub(crate) fn url(&self, user: &str) -> String {
        match self {
            Self::Postgres(server) => {
                format!("postgres://{user}:p%40ss-secret@{}", server.url().rsplit('@').next().unwrap())
            }
            Self::MariaDb(server) => server.url(user),
            Self::Mongo(server) => server.url(user),
        }
    }

    /// `[inbox.TABLE]`, for the user who can only read.
    pub(crate) fn inbox(&self, table: &str, more: &str) -> String {
        format!("[inbox.{table}]\ndatabase = '{}'\ntable = '{table}'\n{more}\n", self.url("reader"))
    }

    pub(crate) fn kill(&mut self) {
        match self {
            Self::Postgres(server) => server.crash(),
            Self::MariaDb(server) => server.kill(),
            Self::Mongo(server) => server.kill(),
        }
    }

    pub(crate) fn start(&mut self) {
        match self {
            Self::Postgres(server) => server.start(),
            Self::MariaDb(server) => server.start(),
            Self::Mongo(server) => server.start(),
        }
    }

    pub(crate) fn session(&self) -> Session<'_> {
        match self {
            Self::Postgres(server) => Session::Postgres(server.connect().into()),
            Self::MariaDb(server) => Session::MariaDb(server.connect()),
            Self::Mongo(server) => Session::Mongo(server),
        }
    }
}

impl Session<'_> {
    /// Does nothing on MongoDB.
    #[track_caller]
    pub(crate) fn sql(&mut self, statement: &str) {
        match self {
            Self::Postgres(client) => client.batch_execute(statement).unwrap(),
            Self::MariaDb(conn) => conn.query_drop(statement).unwrap(),
            Self::Mongo(_) => {}
        }
    }

    /// With `topic`, `payload` and `error`, a key that grows, and the time `at` in whole seconds. Both have an index.
    pub(crate) fn create(&mut self, table: &str) {
        if let Self::Mongo(mongo) = self {
            mongo.run(doc! {"createIndexes": table, "indexes": [{"key": {"at": 1}, "name": "at"}]});
        }
        let id = if matches!(self, Self::MariaDb(_)) { "BIGINT AUTO_INCREMENT" } else { "BIGSERIAL" };
        let at = "at TIMESTAMP(0) DEFAULT CURRENT_TIMESTAMP(0)";
        self.sql(&format!(
            "CREATE TABLE {table} (id {id} PRIMARY KEY, {at}, topic TEXT, payload TEXT, error TEXT)"
        ));
        self.sql(&format!("CREATE INDEX {table}_at ON {table} (at)"));
    }

    /// The rows get their keys and their time, and are committed only after `meanwhile`.
    pub(crate) fn add_slowly(
        &mut self,
        table: &str,
        topic: &str,
        numbers: Range<u64>,
        meanwhile: impl FnOnce(),
    ) {
        let payloads = numbers.map(|number| format!(r#"{{"n":{number}}}"#));
        if let Self::Mongo(mongo) = self {
            let row = |payload| {
                let id = ObjectId::new();
                doc! {"_id": id, "at": id.timestamp(), "topic": topic, "payload": payload, "error": "no stock"}
            };
            let insert = doc! {"insert": table, "documents": Vec::from_iter(payloads.map(row)), "writeConcern": {"j": true}};
            meanwhile();
            return drop(mongo.run(insert));
        }
        let rows =
            Vec::from_iter(payloads.map(|payload| format!("('{topic}', '{payload}', 'no stock')"))).join(",");
        self.sql("BEGIN");
        self.sql(&format!("INSERT INTO {table} (topic, payload, error) VALUES {rows}"));
        meanwhile();
        self.sql("COMMIT");
    }

    pub(crate) fn add(&mut self, table: &str, numbers: Range<u64>) {
        self.add_slowly(table, "orders", numbers, || {});
    }

    /// Its keys start again at 1.
    pub(crate) fn empty(&mut self, table: &str) {
        match self {
            Self::Postgres(_) => self.sql(&format!("TRUNCATE {table} RESTART IDENTITY")),
            Self::MariaDb(_) => self.sql(&format!("TRUNCATE {table}")),
            Self::Mongo(mongo) => drop(mongo.run(doc! {"drop": table})),
        }
    }

    /// A text column of each row.
    pub(crate) fn column(&mut self, table: &str, column: &str) -> Vec<String> {
        let query = format!("SELECT {column} FROM {table} ORDER BY id");
        match self {
            Self::Postgres(client) => {
                client.query(&query, &[]).unwrap().iter().map(|row| row.get(0)).collect()
            }
            Self::MariaDb(conn) => conn.query(query).unwrap(),
            Self::Mongo(mongo) => found(mongo, doc! {"find": table})
                .iter()
                .map(|row| row.get_str(column).unwrap().into())
                .collect(),
        }
    }
}

/// The first documents that a command finds.
pub(crate) fn found(mongo: &Mongo, find: Document) -> Vec<Document> {
    let answer = mongo.run(find);
    let batch = answer.get_document("cursor").unwrap().get_array("firstBatch").unwrap();
    batch.iter().map(|row| row.as_document().unwrap().clone()).collect()
}
