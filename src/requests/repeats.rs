//! A double click, or a repeat with the same key, files one request.

use super::RequestInput;
use crate::access::Actor;
use crate::error::{Error, Result};
use crate::values::RequestId;
use sqlx::PgConnection;

const LONGEST_KEY: usize = 255;

pub async fn earlier_with_key(
    db: &mut PgConnection,
    actor: &Actor,
    key: Option<&str>,
    input: &RequestInput,
) -> Result<Option<RequestId>> {
    let Some(key) = key else { return Ok(None) };
    if key.is_empty() || key.len() > LONGEST_KEY {
        return Err(Error::invalid("Idempotency-Key", format!("Use 1 to {LONGEST_KEY} characters.")));
    }
    // The second of two clicks waits here until the first is done.
    sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtextextended($1, $2))", key, actor.id.0)
        .execute(&mut *db)
        .await?;
    let earlier = sqlx::query!(
        "SELECT id, idempotency_sum FROM requests WHERE filed_by = $1 AND idempotency_key = $2",
        actor.id.0,
        key
    );
    match earlier.fetch_optional(db).await? {
        Some(earlier) if earlier.idempotency_sum != Some(input.digest()) => Err(Error::invalid(
            "Idempotency-Key",
            format!("This key filed request #{}, with other fields. Use a new key.", earlier.id),
        )),
        earlier => Ok(earlier.map(|earlier| earlier.id)),
    }
}
