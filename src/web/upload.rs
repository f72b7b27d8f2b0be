//! Reading a form that comes with files. Each file is kept at once, so that a refusal of the form does not lose it.

use axum::extract::multipart::MultipartError;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;

use super::form::Form;
use crate::access::Actor;
use crate::app::App;
use crate::error::Error;
use crate::requests::attachments::{self, MOST_BYTES, MOST_PER_REQUEST};
use crate::uploading::MAX_BODY_BYTES;

/// The ids of the files are the values of the field `uploaded`.
pub async fn read(mut request: Request, app: &App) -> Result<Form, StatusCode> {
    let actor = request.extensions().get::<Actor>().cloned();
    let _room = crate::uploading::room(request.headers(), actor.is_some()).await;
    // Someone whose sign-in has expired gets their text back, unless it came with more than one full file.
    let files = if actor.is_some() { MOST_PER_REQUEST as usize } else { 1 };
    DefaultBodyLimit::max(MOST_BYTES * files + MAX_BODY_BYTES).apply(&mut request);
    let mut parts = Multipart::from_request(request, app).await.map_err(|rejection| rejection.status())?;
    let (mut form, mut text_bytes, broken) = (Form::default(), 0, |error: MultipartError| error.status());
    while let Some(mut part) = parts.next_field().await.map_err(broken)? {
        let (name, file_name) = (part.name().unwrap_or_default().to_owned(), part.file_name().map(str::to_owned));
        let (mut content, is_kept_file) = (Vec::new(), file_name.is_some() && actor.is_some());
        let most = if is_kept_file { MOST_BYTES } else { MAX_BODY_BYTES };
        // What is past the limit is read and dropped: the rest of the form follows it.
        while let Some(chunk) = part.chunk().await.map_err(broken)? {
            content.extend_from_slice(if content.len() <= most { &chunk } else { &[] });
        }
        text_bytes += name.len() + 1 + file_name.as_ref().map_or(content.len(), String::len);
        match (file_name, &actor) {
            _ if text_bytes > MAX_BODY_BYTES => return Err(StatusCode::PAYLOAD_TOO_LARGE),
            (None, _) => form.push(&name, String::from_utf8_lossy(&content)),
            (Some(file_name), Some(actor)) if !file_name.is_empty() => {
                match attachments::upload(app, actor, &file_name, &content).await {
                    Ok(id) => form.push("uploaded", id),
                    Err(error @ Error::Internal(_)) => return Err(error.report().0),
                    Err(error) => form = form.refused(error).map_err(|error| error.status())?,
                }
            }
            _ => {}
        }
    }
    Ok(form)
}
