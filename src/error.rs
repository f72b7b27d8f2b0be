//! The one error type that operations return and doors present.

use axum::http::StatusCode;

use crate::values::{Alternative, Problems, Window};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Sign in first.")]
    Unauthenticated,
    #[error("{0}")]
    Forbidden(String),
    /// Also stands for what the caller may not see.
    #[error("There is nothing here, or it is not yours to see.")]
    NotFound,
    /// A stale revision or the wrong state.
    #[error("{0}")]
    Conflict(String),
    #[error("{message}")]
    NodesTaken { message: String, next_slot: Option<Window>, alternatives: Vec<Alternative> },
    #[error("{0}")]
    Invalid(Problems),
    #[error("{0}")]
    Throttled(String),
    /// Logged, and never shown on a page.
    #[error(transparent)]
    Internal(#[from] anyhow::Error),
}

impl Error {
    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        let mut problems = Problems::default();
        problems.add(field, message);
        Self::Invalid(problems)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::Forbidden(message.into())
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::Conflict(message.into())
    }

    /// For a caller whose input calls a field otherwise.
    pub fn moving_field(mut self, from: &str, to: &str) -> Self {
        if let Self::Invalid(problems) = &mut self {
            problems.move_field(from, to);
        }
        self
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Conflict(_) | Self::NodesTaken { .. } => StatusCode::CONFLICT,
            Self::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Throttled(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    /// What the caller is told. The cause of an internal error goes to the log instead.
    pub fn report(&self) -> (StatusCode, String) {
        let Self::Internal(cause) = self else { return (self.status(), self.to_string()) };
        tracing::error!("{cause:#}");
        (self.status(), "Berth could not finish this, and has logged why. Try again in a moment.".into())
    }

    fn from_constraint(name: &str) -> Option<Self> {
        Some(match name {
            "login_is_free" => Self::invalid("login", "Someone already has this login. Choose another."),
            "cluster_login_is_free" => {
                Self::invalid("cluster_login", "Someone already has this cluster login. Choose another.")
            }
            "group_name_is_free" => Self::invalid("name", "A group already has this name. Choose another."),
            "share_name_is_free" => Self::invalid("name", "A share already has this name. Choose another."),
            "carrier_is_free" => {
                Self::invalid("account", "Another share already uses this account or QOS. Choose another.")
            }
            "group_has_shares" => Self::conflict("This group still has shares. Remove or move them first."),
            "share_has_children" => Self::conflict("Other shares are nested in this one. Remove or move them first."),
            "share_has_requests" | "group_has_requests" => {
                Self::conflict("It has requests, which stay on record, so it cannot be removed.")
            }
            "node_is_free" => Self::conflict("Another grant holds one of those nodes at that time."),
            _ => return None,
        })
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let known = error.as_database_error().and_then(|refusal| match refusal.code().as_deref() {
            // PostgreSQL stores no NUL, in text or in JSON.
            Some("22021" | "22P05") => Some(Self::invalid("", "The text contains a NUL character. Remove it.")),
            Some("40P01") => Some(Self::conflict("Someone changed the same thing at the same moment. Try again.")),
            _ => refusal.constraint().and_then(Self::from_constraint),
        });
        known.unwrap_or_else(|| Self::Internal(error.into()))
    }
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        Self::Invalid(problems)
    }
}
