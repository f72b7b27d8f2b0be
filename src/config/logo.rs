//! The site's own logo, read when Berth starts.

use std::path::PathBuf;

use serde::Deserialize;

const MOST_BYTES: u64 = 200_000;

#[derive(Clone, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct Logo {
    pub media_type: String,
    pub content: axum::body::Bytes,
    /// Changes with the content.
    pub version: String,
}

impl TryFrom<PathBuf> for Logo {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        let media_type = match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "svg" => "image/svg+xml",
            "png" => "image/png",
            "jpg" | "jpeg" => "image/jpeg",
            "webp" => "image/webp",
            _ => return Err("a logo is an .svg, .png, .jpg or .webp file".into()),
        };
        let unreadable = |error| format!("cannot read {}: {error}", path.display());
        if path.metadata().map_err(unreadable)?.len() > MOST_BYTES {
            return Err("a logo has at most 200 kB".into());
        }
        let content = std::fs::read(&path).map_err(unreadable)?;
        let version = crate::values::text::fingerprint(&String::from_utf8_lossy(&content));
        Ok(Self { media_type: media_type.into(), content: content.into(), version })
    }
}
