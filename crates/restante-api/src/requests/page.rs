//! Lists, a part at a time.

use restante_engine::{Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::openapi::schema::{ArrayBuilder, ObjectBuilder, SchemaType};
use utoipa::openapi::{Ref, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

/// The most items on one page.
pub const MAX_PAGE: usize = 1000;
const USUAL_PAGE: usize = 50;

#[derive(Debug, Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T: ToSchema> PartialSchema for Page<T> {
    fn schema() -> RefOr<Schema> {
        let next = ObjectBuilder::new()
            .schema_type(SchemaType::from_iter([Type::String, Type::Null]))
            .description(Some("The `cursor` of the next page; null on the last."));
        let items = ArrayBuilder::new().items(Ref::from_schema_name(T::name()));
        ObjectBuilder::new()
            .property("items", items)
            .property("next", next)
            .required("items")
            .required("next")
            .into()
    }
}

/// The derived one would leave the items' own schema out.
impl<T: ToSchema> ToSchema for Page<T> {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        schemas.push((T::name().into(), T::schema()));
        T::schemas(schemas);
    }
}

impl<T> Page<T> {
    /// A page of `limit` items out of one more than that, if there are so many.
    pub(crate) fn of(mut items: Vec<T>, limit: usize, cursor: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| has_more).map(cursor), items }
    }
}

pub(crate) fn page_size(limit: Option<usize>) -> Result<usize> {
    let limit = Some(limit.unwrap_or(USUAL_PAGE)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    limit.ok_or_else(|| Error::Usage(format!("limit must be from 1 to {MAX_PAGE}")))
}

pub(crate) fn read_cursor<T: std::str::FromStr>(cursor: Option<&str>) -> Result<Option<T>> {
    let refusal = |_| Error::Usage("the cursor is not the `next` of an earlier page".into());
    cursor.map(str::parse).transpose().map_err(refusal)
}
