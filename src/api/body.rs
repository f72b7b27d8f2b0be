//! Reading a call's JSON body and query, with the field named in each refusal.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::Problem;
use crate::error::{Error, Result};

/// A JSON object. No body counts as an empty one.
#[derive(Default, serde::Deserialize)]
pub struct Body(Map<String, Value>);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|_| Error::invalid("", "Send a whole body of at most 1 MiB."))?;
        let object = if bytes.is_empty() { Ok(Self::default()) } else { serde_json::from_slice(&bytes) };
        Ok(object.map_err(|error| Error::invalid("", format!("The body must be a JSON object: {error}.")))?)
    }
}

impl Body {
    /// Takes one field out, so that the rest can be read as a whole.
    pub fn take<T: DeserializeOwned>(&mut self, field: &str) -> Result<Option<T>> {
        let value = self.0.remove(field).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| Error::invalid(field, format!("{error}.")))
    }

    pub fn require<T: DeserializeOwned>(&mut self, field: &str) -> Result<T> {
        self.take(field)?.ok_or_else(|| Error::invalid(field, "This field is required."))
    }

    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        read(Value::Object(self.0))
    }

    /// Refuses any field that has not been taken.
    pub fn finish(self) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |field| Err(Error::invalid(field, "This call has no such field.")))
    }

    /// `base` with these fields changed: absent means unchanged, and null clears.
    pub fn patch<T: Serialize + DeserializeOwned>(self, base: T) -> Result<T> {
        let (mut merged, patch) = (json!(base), Value::Object(self.0));
        json_patch::merge(&mut merged, &patch);
        match read::<T>(patch) {
            // Merging drops a misspelt field that is null, and the caller would think that it had been cleared.
            Err(error) if error.to_string().contains("unknown field") => Err(error),
            _ => read(merged),
        }
    }
}

fn read<'de, T: DeserializeOwned>(source: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        Error::invalid(error.path().to_string().trim_start_matches('.'), format!("{}.", error.inner()))
    })
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self(read(serde_urlencoded::Deserializer::new(pairs))?))
    }
}
