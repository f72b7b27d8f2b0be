//! How much memory a body may take, and the files that are being sent together.

use axum::http::{HeaderMap, header};
use tokio::sync::{Semaphore, SemaphorePermit};

/// For a form or an API call. A file has a limit of its own.
pub const MAX_BODY_BYTES: usize = 1 << 20;
/// Two full attachments. Each takes about four times its size on its way to the database.
const MEBIBYTES: u32 = 44;

/// Apart, so that strangers cannot keep anyone who is signed in waiting.
static SIGNED_IN: Semaphore = Semaphore::const_new(MEBIBYTES as usize);
static STRANGERS: Semaphore = Semaphore::const_new(MEBIBYTES as usize);

/// Waits until there is room for a body of the announced length. One under 1 MiB never waits.
pub async fn room(headers: &HeaderMap, is_signed_in: bool) -> Option<SemaphorePermit<'static>> {
    let length = headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    let mebibytes = length.map_or(MEBIBYTES, |bytes| (bytes >> 20).min(MEBIBYTES.into()) as u32);
    if is_signed_in { &SIGNED_IN } else { &STRANGERS }.acquire_many(mebibytes).await.ok()
}
