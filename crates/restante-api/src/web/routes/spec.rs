//! The OpenAPI document, made of the very types that the handlers read and write.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::requests::{Request, Route};
use crate::web::problem::Problem;

#[derive(Default)]
pub(super) struct Spec {
    paths: BTreeMap<&'static str, BTreeMap<&'static str, Value>>,
    schemas: BTreeMap<String, Value>,
}

impl Spec {
    /// The type's own schema. Those that it refers to become components.
    pub(super) fn schema<T: ToSchema>(&mut self) -> Value {
        let mut referred = Vec::new();
        T::schemas(&mut referred);
        self.schemas.extend(referred.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!(T::schema())
    }

    /// A reference to the type's schema.
    pub(super) fn component<T: ToSchema>(&mut self) -> Value {
        let schema = self.schema::<T>();
        // Each kind of page has the same name.
        if T::name() == "Page" {
            return schema;
        }
        self.schemas.insert(T::name().into(), schema);
        json!({"$ref": format!("#/components/schemas/{}", T::name())})
    }

    pub(super) fn request<R: Request>(&mut self) {
        let (mut fields, reply) = (self.schema::<R>(), self.component::<R::Reply>());
        let description = fields.as_object_mut().and_then(|fields| fields.remove("description"));
        let mut operation = json!({"operationId": R::name(), "description": description});
        if !R::ROUTE.is_post {
            operation["parameters"] = parameters(&fields);
        } else {
            // The path has it.
            fields.get_mut("properties").and_then(Value::as_object_mut).map(|fields| fields.remove("id"));
            fields
                .get_mut("required")
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|names| names.retain(|name| name != "id"));
            operation["requestBody"] = json!({"content": {"application/json": {"schema": fields}}});
        }
        self.operation(R::ROUTE, operation, json!({"application/json": {"schema": reply}}));
    }

    /// `reply` maps media types to schemas.
    pub(super) fn operation(&mut self, route: Route, mut operation: Value, reply: Value) {
        if route.path.contains("{id}") {
            let id = json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string"}});
            let others = operation["parameters"].as_array().cloned().unwrap_or_default();
            operation["parameters"] = [id].into_iter().chain(others).collect();
        }
        operation["x-role"] = json!(route.role);
        operation["responses"] = json!({
            "200": {"description": "Done", "content": reply},
            "default": {"$ref": "#/components/responses/Problem"},
        });
        self.paths
            .entry(route.path)
            .or_default()
            .insert(if route.is_post { "post" } else { "get" }, operation);
    }

    pub(super) fn finish(mut self) -> String {
        let problem = json!({"application/problem+json": {"schema": self.component::<Problem>()}});
        let document = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Restante",
                "version": "1",
                "description": "`x-role` is the role that an operation needs. Replies may gain fields.",
            },
            "servers": [{"url": "."}],
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas,
                "responses": {"Problem": {"description": "Refused or failed", "content": problem}},
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        });
        format!("{document:#}\n")
    }
}

/// An object's fields as those of a query string.
pub(super) fn parameters(object: &Value) -> Value {
    let fields = object["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "id");
    let parameter = |(name, schema): (&String, &Value)| {
        let required = object["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        json!({"name": name, "in": "query", "required": required, "schema": schema})
    };
    fields.map(parameter).collect()
}
