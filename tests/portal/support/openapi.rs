//! Holds each API call that a test makes, and its answer, to the API's description.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::{Value, json};

use super::Reply;

struct Description {
    paths: Value,
    schemas: boon::Schemas,
    /// By path, method, and `sent`, a status or `default`.
    indexes: HashMap<[String; 3], boon::SchemaIndex>,
}

/// The description lets answers gain fields. Here one that it lacks is a fault. Other schemas extend the `…Fields`.
fn close(schema: &mut Value, is_extended: bool) {
    if schema["properties"].is_object() && !is_extended {
        schema["unevaluatedProperties"] = json!(false);
    }
    match schema {
        Value::Object(parts) => parts.iter_mut().for_each(|(name, part)| close(part, name.ends_with("Fields"))),
        Value::Array(parts) => parts.iter_mut().for_each(|part| close(part, false)),
        _ => {}
    }
}

static DESCRIPTION: LazyLock<Description> = LazyLock::new(|| {
    let mut whole: Value = serde_norway::from_str(include_str!("../../../src/api/openapi.yaml")).unwrap();
    close(&mut whole, false);
    let (paths, mut bodies) = (whole["paths"].take(), Vec::new());
    for (path, calls) in paths.as_object().unwrap() {
        for (method, call) in calls.as_object().unwrap().iter().filter(|(key, _)| *key != "parameters") {
            let answers = call["responses"].as_object().unwrap().iter().map(|(status, answer)| (&**status, answer));
            for (part, body) in answers.chain([("sent", &call["requestBody"])]) {
                let schema = if part == "default" {
                    json!({"$ref": "#/components/schemas/Problem"})
                } else {
                    body["content"]["application/json"]["schema"].clone()
                };
                bodies.extend(schema.is_object().then(|| ([path, method, part].map(String::from), schema)));
            }
        }
    }
    whole["$defs"] =
        bodies.iter().enumerate().map(|(number, (_, schema))| (number.to_string(), schema.clone())).collect();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    compiler.add_resource("urn:berth", whole).unwrap();
    let compile =
        |(number, (key, _))| (key, compiler.compile(&format!("urn:berth#/$defs/{number}"), &mut schemas).unwrap());
    Description { indexes: bodies.into_iter().enumerate().map(compile).collect(), paths, schemas }
});

pub struct Call {
    method: String,
    url: url::Url,
    body: Option<Value>,
}

impl Call {
    pub fn of(request: &reqwest::Request) -> Self {
        let body = request.body().and_then(|body| serde_json::from_slice(body.as_bytes()?).ok());
        Self { method: request.method().as_str().to_lowercase(), url: request.url().clone(), body }
    }

    pub fn check(&self, reply: &Reply) {
        let Some(address) = self.url.path().strip_prefix("/api/v1") else { return };
        let Description { paths, schemas, indexes } = &*DESCRIPTION;
        let fits = |path: &&String| {
            let mut parts = path.split('/').zip_longest(address.split('/'));
            paths[*path][&self.method].is_object()
                && parts.all(|pair| pair.both().is_some_and(|(own, given)| own == given || own.starts_with('{')))
        };
        let path = paths.as_object().unwrap().keys().filter(fits).min_by_key(|path| path.matches('{').count());
        let Some(path) = path else { return assert!(reply.status >= 400, "{address} is not described") };
        let conforms = |part: &str, body: &Value| {
            let index = indexes.get(&[path, &self.method, part].map(String::from));
            let fault = index.and_then(|index| schemas.validate(body, *index).err());
            assert!(fault.is_none(), "{} {path}, {part}: {body}\n{:#}", self.method, fault.unwrap());
        };
        let (call, answer) = (&paths[path][&self.method], serde_json::from_str(&reply.body).unwrap_or_default());
        if reply.status >= 400 {
            return conforms("default", &answer);
        }
        let status = reply.status.to_string();
        assert!(call["responses"][&status].is_object(), "{} {path} answers {status}", self.method);
        conforms(&status, &answer);
        self.body.iter().for_each(|body| conforms("sent", body));
        for (name, _) in self.url.query_pairs() {
            assert!(
                call["parameters"].as_array().is_some_and(|all| all.iter().any(|one| one["name"] == *name)),
                "{path} takes {name}"
            );
        }
    }
}
