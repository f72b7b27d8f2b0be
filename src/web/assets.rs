//! The style sheet, scripts and icon, embedded in the binary.

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;

use crate::app::App;
use crate::config::Site;

const FOR_GOOD: &str = "public, max-age=31536000, immutable";

#[derive(Embed)]
#[folder = "static"]
struct Assets;

/// An address that changes with the file, so that browsers can keep it for good.
pub fn url(path: &str) -> String {
    let version = Assets::get(path).map(|file| hex::encode(&file.metadata.sha256_hash()[..4]));
    format!("/static/{path}?{}", version.unwrap_or_default())
}

pub fn logo_url(site: &Site) -> String {
    site.logo.as_ref().map_or_else(|| url("icon.svg"), |logo| format!("/logo?{}", logo.version))
}

pub async fn logo(State(app): State<App>) -> Response {
    let Some(logo) = &app.config.site.logo else { return StatusCode::NOT_FOUND.into_response() };
    // Drawing programs put a logo's colours in inline styles.
    let policy = (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; sandbox");
    ([(header::CONTENT_TYPE, &*logo.media_type), (header::CACHE_CONTROL, FOR_GOOD), policy], logo.content.clone())
        .into_response()
}

pub async fn serve(Path(path): Path<String>) -> Response {
    let Some(file) = Assets::get(&path) else { return StatusCode::NOT_FOUND.into_response() };
    let headers = [(header::CONTENT_TYPE, file.metadata.mimetype()), (header::CACHE_CONTROL, FOR_GOOD)];
    (headers, file.data.clone()).into_response()
}
