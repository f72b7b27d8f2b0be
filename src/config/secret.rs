//! A setting that must not reach a log, and need not stand in the file.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(try_from = "Source")]
pub struct Secret(String);

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "write a string, { file = \"PATH\" } or { env = \"NAME\" }")]
enum Source {
    Text(String),
    File { file: PathBuf },
    Variable { env: String },
}

impl TryFrom<Source> for Secret {
    type Error = String;

    fn try_from(source: Source) -> Result<Self, String> {
        let text = match source {
            Source::Text(text) => text,
            Source::File { file } => std::fs::read_to_string(&file)
                .map_err(|error| format!("cannot read {}: {error}", file.display()))?
                .trim()
                .into(),
            Source::Variable { env } => std::env::var(&env).map_err(|_| format!("the variable {env} is not set"))?,
        };
        if text.is_empty() { Err("this cannot be empty".into()) } else { Ok(Self(text)) }
    }
}

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}
